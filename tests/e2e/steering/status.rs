//! `status`, and the report that is made from it.

use serde_json::json;

use super::{morning, row};
use crate::rig::Rig;

#[test]
fn it_puts_first_what_needs_a_person_and_agrees_with_the_plan() {
    let crew = morning();
    let status = crew.hiveform(&["status", "--json"]).json();
    let rows = status["workspaces"].as_array().unwrap().iter();
    let outline = Vec::from_iter(rows.map(|it| {
        format!("{} {} {}", it["branch"], it["stage"], it["needs_you"]["code"]).replace('"', "")
    }));
    assert_eq!(
        outline,
        [
            "feat/api working question",
            "feat/search review review",
            "feat/schema landed null",
            "feat/ui working null",
            "fix/login working null",
            "feat/docs queued null"
        ]
    );
    assert!(
        ["agent.feat/api blocked question", "workspace.feat/search blocked review"]
            .iter()
            .all(|it| crew.outline().contains(&it.to_string()))
    );

    let api = row(&crew, "feat/api");
    assert_eq!(
        api["needs_you"],
        json!({"code": "question", "message": "Postgres or SQLite?", "hint": "hiveform reply feat/api -m TEXT"})
    );
    assert_eq!(
        [&api["ahead"], &api["behind"], &api["dirty"]],
        [&json!(1), &json!(1), &json!(false)]
    );
    assert_eq!(api["diff"], json!({"files": 1, "added": 2, "removed": 0}));
    assert_eq!(api["conflicts"], json!([{"with": "feat/ui", "files": ["src/routes.rs"]}]));
    assert_eq!(
        (&row(&crew, "feat/ui")["dirty"], &row(&crew, "fix/login")["checks"]),
        (&json!(true), &json!({"tests": "failed"}))
    );

    let text = crew.hiveform(&["status"]).exits(0).stdout;
    assert!(
        text.lines().all(|line| line.chars().count() <= 80)
            && text.starts_with("! feat/api\n  Postgres or SQLite?"),
        "{text}"
    );
    crew.hiveform(&["drift", "--format", "html"])
        .says("<h2>Landed</h2>")
        .says("Postgres or SQLite?")
        .says("conflicts with feat/ui");
    crew.hiveform(&["reply", "feat/api", "-m", "Postgres"]).exits(0);
    assert!(
        row(&crew, "feat/api")["needs_you"].is_null()
            && !crew.hiveform(&["roster"]).stdout.contains("asked")
    );
}

#[test]
fn conflicts_are_those_that_git_finds_and_nothing_is_written() {
    let rig = Rig::new();
    rig.commit(&rig.repo, "list", &"line\n".repeat(20));
    rig.script(&rig.repo, "seq 20 > list; git commit -qam List; git push -q");
    let edits = [
        ("a", "sed 1s/^/a/ list > new; mv new list"),
        ("b", "sed 20s/^/b/ list > new; mv new list"),
        ("c", "sed 1s/^/c/ list > new; mv new list"),
        ("d", "git rm -q list"),
        ("e", "echo > docs"),
        ("f", "mkdir docs; echo > docs/f"),
        ("g", "sed 10s/^/g/ list > new; mv new list"),
        ("h", "sed 1s/^/a/ list > new; mv new list; touch h"),
    ];
    rig.manifest(&edits.map(|(name, _)| format!("workspaces.{name} = {{}}\n")).concat());
    rig.apply();
    edits.iter().for_each(|(name, edit)| {
        _ = rig.script(&rig.worktree(name), &format!("{edit}; git add -A; git commit -qm Work"))
    });
    rig.script(
        &rig.repo,
        "sed 10s/^/main/ list > new; mv new list; git commit -qam Moved; git push -q",
    );
    rig.assert_writes_nothing(|| _ = rig.hiveform(&["status"]).exits(0));

    for (name, _) in edits {
        let conflicts = |other: &&str| {
            rig.run(rig.command("git", &rig.repo).args(["merge-tree", "--write-tree", name, other]))
                .code
                == Some(1)
        };
        let expected =
            Vec::from_iter(["main"].into_iter().chain(edits.map(|it| it.0)).filter(conflicts));
        let found = Vec::from_iter(
            row(&rig, name)["conflicts"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["with"].as_str().unwrap().to_owned()),
        );
        assert_eq!(found, expected, "{name}");
    }
}
