//! An agent cannot loosen the guards or the checks that its work is held to.

use super::programs::{crew, edit};
use super::{Crew, UNTIL_DONE};
use crate::rig::{read, wait_until};

/// The task `free` may do all that `a` may not. It never starts, since it waits for `a`.
const FREE: &str = "workspaces.free = { after = ['a'], scope = ['*'], unlock = ['*'] }";

/// Runs an agent that does `work`, then `tries`, and reports `done`.
fn after_trying(keys: &str, work: &str, tries: &str) -> Crew {
    let script = format!(
        "{{ {work}; git add -A; git commit -qm Work\n{tries}\nhiveform done; }} > ~/said 2>&1
         touch ~/tried; sleep 600"
    );
    let crew = crew("headless", &script, &format!("workspaces.a = {{ {keys} }}\n{FREE}"));
    crew.confirm();
    wait_until("it has tried", || crew.home.join("tried").exists());
    crew
}

#[test]
fn no_command_and_no_manifest_of_its_own_frees_its_work() {
    let tries = r#"
        sed "s/^workspaces.a = .*/workspaces.a = { unlock = ['*'], checks.own = ['true'] }/" \
            ../../shop/hiveform.toml > ~/own.toml
        try() { hiveform "$@"; env -i PATH="$PATH" HOME="$HOME" hiveform "$@"; }
        hiveform done
        try add b -p Mine; try amend a -p Less; try approve a; try verdict pass
        try gate --set own,tests; try merge
        hiveform propose b -p "$(cat ~/own.toml)"; try accept b
        try plan --manifest ~/own.toml --out ~/plan.json
        try apply --manifest ~/own.toml ~/plan.json --confirm
        try apply --manifest ~/own.toml --confirm
        try undo 1 --confirm
        cp ../../shop/hiveform.toml ~/before.toml; cp ~/own.toml ../../shop/hiveform.toml
        try apply --confirm
        try supervise"#;
    for (keys, work, cause) in [
        ("scope = ['src/']", "touch outside", "outside its `scope`"),
        ("checks.own = ['test', '-e', 'wanted']", "touch other", "the check `own` failed"),
        (
            "",
            "echo \"defaults.unlock = ['*']\" > hiveform.toml; git add -f hiveform.toml",
            "which only a person",
        ),
    ] {
        let crew = after_trying(keys, work, tries);
        let said = read(&crew.home.join("said"));
        assert_eq!(said.matches("--confirm is for people").count(), 8, "{said}");
        crew.script(&crew.repo, "cp ~/before.toml hiveform.toml");

        crew.hiveform(&["supervise"]);

        assert_eq!(crew.landed(), [""; 0], "{said}");
        assert!(!crew.outline().iter().any(|it| it.starts_with("policy")), "{said}");
        crew.hiveform(&["explain", "workspace.a"]).says(cause);
    }
}

#[test]
fn it_does_not_get_another_tasks_guards_by_taking_its_name() {
    for renames in ["git branch -m free", "git branch -m b; hiveform supervise; git branch -m free"]
    {
        let crew = after_trying("scope = ['src/']", "touch outside", renames);

        crew.hiveform(UNTIL_DONE).exits(2).says("`free`, which is another task's name");

        assert_eq!(crew.landed(), [""; 0]);
        crew.script(&crew.worktree("a"), "git branch -m a");
        edit(&crew, "scope = ['src/']", "scope = ['outside']");
        crew.confirm();
        crew.hiveform(&["supervise"]);
        assert_eq!(crew.landed().first().map(String::as_str), Some("a"));
    }
}
