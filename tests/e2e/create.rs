//! Creating workspaces.

use crate::rig::{Rig, read, write};

#[test]
fn a_manifest_becomes_workspaces_and_the_next_plan_is_empty() {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "SECRET=1\n");
    rig.program("prepare", "echo \"$HIVEFORM_BRANCH\" > \"$HOME/prepared-$HIVEFORM_NAME\"");
    rig.manifest(
        r#"
        setup = { include = [".env"], run = "prepare" }
        [workspaces."feat/api"]
        [workspaces."feat/ui"]
        "#,
    );
    assert_eq!(
        rig.outline(),
        ["policy:create", "workspace.feat/api:create", "workspace.feat/ui:create"]
    );

    rig.apply().says("3 done");

    let api = rig.worktree("feat/api");
    assert_eq!(rig.git(&api, &["status", "--porcelain", "--branch"]), "## feat/api");
    assert_eq!(read(&api.join(".env")), "SECRET=1\n");
    assert_eq!(read(&rig.home.join("prepared-feat-ui")), "feat/ui\n");
    rig.assert_converged();
    rig.hiveform_in(&api, &["plan", "--detailed-exitcode"]).exits(0);
}
