//! Applies of many actions, which share an observation and rewrite the summary less often.

use serde_json::Value;

use crate::rig::{Rig, read};

fn declare(rig: &Rig, count: usize, rest: &str) {
    let tables: String = (0..count).map(|n| format!("[workspaces.w{n}]\n")).collect();
    rig.manifest(&format!("{tables}{rest}"));
}

fn actions_at_once() -> usize {
    std::thread::available_parallelism().unwrap().get().max(4)
}

#[test]
fn a_checkout_hook_that_one_setup_installs_runs_in_a_later_create() {
    let rig = Rig::new();
    rig.program("post-checkout", r#"basename "$PWD" >> "$HOME/hook""#);
    let hook = rig.root.join("bin/post-checkout");
    let folder = rig.repo.join(".git/hooks");
    let run = format!("ln -s {hook:?} {folder:?} || true");
    declare(&rig, actions_at_once() + 1, &format!("[setup]\nrun = '{run}'"));
    rig.apply();
    assert!(!rig.noted("hook").is_empty());
}

#[test]
fn what_moves_in_a_workspace_stops_its_action_although_the_observation_is_shared() {
    // The last two are judged again only once a delete has ended.
    let count = actions_at_once() + 2;
    let rig = Rig::new();
    for state in ["active", "archived", "absent"] {
        declare(&rig, count, &format!("[defaults]\nstate = '{state}'"));
        rig.hiveform(&["apply", "--confirm"]);
    }
    let [committed, restored] = [count - 2, count - 1].map(|n| format!("w{n}"));
    let mesh = rig.mesh();
    let id = rig.id(&restored);
    rig.intercept_git(&format!(
        "case \"$*\" in *write-tree*) if mkdir ~/once 2>/dev/null; then
           \"$GIT\" -C {:?} commit -qm Late --allow-empty; mv {:?} {:?}; fi;; esac",
        rig.worktree(&committed),
        mesh.marker(&id),
        mesh.descriptor(&id),
    ));
    rig.apply_destructive()
        .exits(2)
        .says("`tip` was")
        .says(&format!("it now depends on workspace.{restored}:archive"))
        .says(&format!("{} done, 2 skipped", count - 2));
    assert!(rig.worktree(&committed).exists() && rig.worktree(&restored).exists());
}

#[test]
fn the_summary_is_current_when_a_command_starts_and_when_the_apply_ends() {
    let rig = Rig::new();
    let is_listed = r#"grep -q "$PWD\"" ~/.anti-hall/devswarm/summaries/*.json"#;
    let listed = || {
        let mesh = rig.mesh();
        let text = read(&mesh.folder.join(format!("summaries/{}.json", mesh.key)));
        serde_json::from_str::<Value>(&text).unwrap()["workspaces"].as_object().unwrap().len()
    };
    declare(&rig, 17, &format!("[setup]\nrun = '{is_listed}'"));
    rig.apply();
    assert_eq!(listed(), 17);
    declare(&rig, 17, "[defaults]\nstate = 'archived'");
    rig.apply();
    assert_eq!(listed(), 0);
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(listed(), 17);
}
