//! Seeing the swarm, and steering it by branch name.

pub mod commands;
mod status;
mod ui;

use serde_json::Value;

use crate::rig::{Crew, Rig, wait_until};

/// The morning after: a workspace at each stage, a question, a failed check and a conflict.
pub fn morning() -> Crew {
    let crew = Crew(Rig::new());
    let agent = r#"echo "working on $HIVEFORM_BRANCH"; case $1 in ask) hiveform send --to-primary --question --message 'Postgres or SQLite?' > /dev/null ;; esac; sleep 600"#;
    crew.program("agent", agent);
    crew.program("check", "! grep -r broken --exclude-dir=.git .");
    let rules = "gates = { land = 'squash', manual = ['review'], required = ['done', 'tests'], checks.tests = ['check'] }\ndefaults.agent = 'agent'";
    let tasks = "[workspaces]\n'feat/schema' = { manual = [] }\n'feat/api' = { prompt = 'ask', title = 'Public API' }\n'feat/ui' = {}\n\
                 'feat/search' = { gates = ['done', 'review'] }\n'fix/login' = { manual = [] }\n'feat/docs'.after = ['feat/api']";
    crew.manifest(&format!("{rules}\n{tasks}"));
    crew.apply();
    for (branch, file, text) in [
        ("feat/schema", "schema.sql", "tables\n"),
        ("feat/api", "src/routes.rs", "list\nshow\n"),
        ("feat/ui", "src/routes.rs", "page\n"),
        ("feat/search", "src/search.rs", "index\n"),
        ("fix/login", "src/login.rs", "broken\n"),
    ] {
        crew.commit(&crew.worktree(branch), file, text);
    }
    for branch in ["feat/schema", "feat/search", "fix/login"] {
        crew.hiveform_in(&crew.worktree(branch), &["done"]).exits(0);
    }
    crate::rig::write(&crew.worktree("feat/ui").join("notes.md"), "");
    crew.confirm().says("landed on main");
    crew.manifest(&format!("setup.launch = 'tmux'\n{rules}\n{tasks}"));
    crew.hiveform(&[
        "apply",
        "--confirm",
        "--target",
        "policy",
        "--target",
        "agent.feat/api",
        "--target",
        "agent.feat/ui",
    ])
    .says("3 done");
    wait_until("it has asked", || row(&crew, "feat/api")["agent"]["state"] == "asking");
    crew
}

fn row(rig: &Rig, branch: &str) -> Value {
    let status = rig.hiveform(&["status", "--json"]).exits(0).json();
    status["workspaces"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["branch"] == branch)
        .unwrap()
        .clone()
}
