//! `setup.teardown`.

use super::LANDING;
use crate::rig::{Rig, write};

const SETUP: &str = r#"
setup.ports = ['DB']
setup.run = 'echo "up $HIVEFORM_NAME" >> ~/services'
setup.teardown = 'test -n "$DB"; echo "down $HIVEFORM_NAME" >> ~/services; test ! -e ~/stuck'
"#;

fn open() -> Rig {
    let rig = Rig::new();
    declare(&rig, "active");
    rig.apply();
    rig
}

fn declare(rig: &Rig, state: &str) {
    rig.manifest(&format!("{SETUP}workspaces.a.state = '{state}'"));
}

#[test]
fn it_is_shown_and_runs_once_at_each_archive_of_a_workspace_that_was_set_up() {
    let rig = open();
    declare(&rig, "archived");
    rig.hiveform(&["plan"]).says("+teardown = test -n");
    for state in ["archived", "archived", "active", "archived"] {
        declare(&rig, state);
        rig.apply();
    }
    rig.git(&rig.repo, &["worktree", "add", "-q", "../by-hand"]);
    rig.hiveform(&["archive", "by-hand"]).exits(0);
    rig.delete(&format!("{SETUP}project.unmanaged = 'ignore'"), "a");
    assert_eq!(rig.noted("services"), ["up a", "down a", "down a"]);
}

#[test]
fn an_agents_archive_runs_only_the_approved_script() {
    let rig = open();
    rig.manifest("setup.teardown = 'touch ~/unapproved'\n[workspaces.a]");
    rig.hiveform(&["archive", "a"]).exits(0);
    assert_eq!(rig.noted("services"), ["up a", "down a"]);
    assert!(!rig.home.join("unapproved").exists());
}

#[test]
fn the_plan_says_that_it_is_skipped_where_the_folder_is_gone() {
    let rig = open();
    std::fs::remove_dir_all(rig.worktree("a")).unwrap();
    declare(&rig, "archived");
    rig.hiveform(&["apply", "--confirm"]).exits(0).says("`teardown` has no folder to run in");
    assert_eq!(rig.noted("services"), ["up a"]);
}

#[test]
fn a_crash_does_not_skip_it() {
    for (point, runs) in [("archive:stored", 1), ("archive:provided", 1), ("archive:torn-down", 2)]
    {
        let rig = open();
        declare(&rig, "archived");
        rig.crash_at(point, &["apply", "--confirm"]);
        rig.delete(SETUP, "a");
        assert_eq!(rig.noted("services").len(), 1 + runs, "{point}");
    }
}

#[test]
fn a_failure_is_a_finding_and_keeps_the_worktree_until_it_is_mended() {
    let rig = open();
    write(&rig.home.join("stuck"), "");
    declare(&rig, "absent");
    rig.run_at_terminal(&mut rig.save_plan(&["plan"])).says("`teardown` failed");
    assert_eq!(rig.outline(), ["workspace.a unhealthy teardown_failed"]);
    assert!(rig.worktree("a").exists());

    std::fs::remove_file(rig.home.join("stuck")).unwrap();
    declare(&rig, "archived");
    rig.hiveform(&["apply", "--retry", "--confirm"]).exits(0);
    rig.assert_converged();
    assert_eq!(rig.noted("services"), ["up a", "down a", "down a"]);
}

#[test]
fn the_queue_starts_and_ends_services_under_a_name_of_its_own() {
    let rig = Rig::new();
    rig.program("check", "echo \"check $HIVEFORM_NAME\" >> ~/services");
    rig.manifest(&format!("{LANDING}{SETUP}[workspaces.a]"));
    rig.apply();
    rig.finish_with("a", "touch a");
    rig.apply();
    assert_eq!(
        rig.noted("services")[..4],
        ["up a", "up queue-worktree-1", "check queue-worktree-1", "down queue-worktree-1"]
    );
}
