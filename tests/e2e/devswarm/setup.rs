//! `[setup]` as `.devswarm/config.json`.

use serde_json::{Value, json};

use super::Swarm;
use crate::rig::{TOKEN, read, write};

#[test]
fn setup_is_written_before_a_create_and_other_keys_stay() {
    let swarm = Swarm::new("2.5.7");
    let path = swarm.repo.join(".devswarm/config.json");
    let config = || serde_json::from_str::<Value>(&read(&path)).unwrap();
    let before = json!({"jiraProjectKey": TOKEN, "portVars": ["OLD", {"name": "DB"}], "scripts": {"other": "x"}});
    write(&path, &format!("\u{feff}{before:#}").replace('\n', "\r\n"));
    write(&swarm.repo.join(".env"), "SECRET=1\n");
    swarm.assert_converged();

    let setup =
        "setup = { include = ['./.env'], ports = ['WEB'], run = 'npm ci', launch = ['false'] }";
    swarm.manifest(&format!("{setup}\n[workspaces.api]"));
    let shown = swarm.plans(&["policy:create", "config.devswarm:update", "workspace.api:create"]);
    assert!(!shown.says("+scripts.setup = \"npm ci\"").stdout.contains(TOKEN));
    swarm.apply();
    assert_eq!(read(&swarm.worktree("api").join(".env")), "SECRET=1\n");
    let after = json!({
        "jiraProjectKey": TOKEN, "portVars": [{"name": "DB"}, "WEB"], "worktreeInclude": [".env"],
        "scripts": {"other": "x", "setup": "npm ci"},
    });
    assert_eq!(config(), after);
    swarm.assert_converged();

    swarm.hiveform(&["undo", "--confirm"]).exits(2);
    assert_eq!(config(), before);
}

#[test]
fn a_config_that_cannot_be_read_is_kept_and_holds_back_creates() {
    let swarm = Swarm::new("2.5.7");
    let path = swarm.repo.join(".devswarm/config.json");
    swarm.manifest("setup.run = 'npm ci'\n[workspaces.api]");
    let odd = (r#"{"scripts": "npm ci"}"#, "`scripts` is not a JSON object");
    for (text, said) in [("{", "config.json"), ("[]", "config.json"), odd] {
        write(&path, text);
        swarm.confirm().exits(2).says(said);
        assert_eq!(read(&path), text);
        assert_eq!(swarm.calls_of("create"), [""; 0]);
    }
}
