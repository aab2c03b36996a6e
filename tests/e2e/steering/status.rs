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

#[test]
fn many_edits_of_one_file_take_few_merges_and_follow_its_attributes() {
    let rig = Rig::new();
    let files = "for file in list joined sealed; do seq 200 > $file; done
                 printf 'joined merge=union\\nsealed -merge\\n' > .gitattributes";
    rig.script(&rig.repo, &format!("{files}; git add -A; git commit -qm Lists; git push -q"));
    let mut edits = Vec::new();
    for n in 1..=5 {
        edits.push((format!("apart{n}"), "list", n * 20));
        edits.push((format!("same{n}"), "list", 1));
        edits.push((format!("joined{n}"), "joined", 1));
        edits.push((format!("sealed{n}"), "sealed", n * 20));
    }
    edits.extend([("beside".into(), "list", 21), ("near".into(), "list", 42)]);
    rig.manifest(&String::from_iter(edits.iter().map(|it| format!("[workspaces.{}]\n", it.0))));
    rig.apply();
    for (name, file, line) in &edits {
        let edit = format!("sed {line}s/^/{name}/ {file} > new; mv new {file}");
        rig.script(&rig.worktree(name), &format!("{edit}; git commit -qam Work"));
    }
    let by_git = |name: &str| {
        let script = format!(
            "for other in $(git branch --format='%(refname:short)'); do
                 git merge-tree --write-tree {name} $other > /dev/null || echo $other
             done"
        );
        Vec::from_iter(rig.script(&rig.repo, &script).lines().map(str::to_owned))
    };
    let expected = Vec::from_iter(edits.iter().map(|it| (&it.0, by_git(&it.0))));
    assert_eq!(expected.iter().filter(|it| !it.1.is_empty()).count(), 12);

    rig.intercept_git("case \"$*\" in *merge-tree*) echo >> ~/merges ;; esac");
    let status = rig.hiveform(&["status", "--json"]).exits(0).json();
    for (name, expected) in expected {
        let mut rows = status["workspaces"].as_array().unwrap().iter();
        let conflicts = &rows.find(|row| row["branch"] == **name).unwrap()["conflicts"];
        let others = conflicts.as_array().unwrap().iter().map(|it| it["with"].as_str().unwrap());
        let mut others = Vec::from_iter(others);
        others.sort();
        assert_eq!(others, expected, "{name}");
    }
    // 86 pairs share a file.
    assert_eq!(rig.noted("merges").len(), 6);
}
