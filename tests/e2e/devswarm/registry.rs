//! Where the mesh store, the app and git disagree.

use super::Swarm;
use crate::rig::{REPOSITORY, add_row, read};

#[test]
fn a_lived_in_project_goes_from_init_to_no_drift() {
    let swarm = Swarm::new("2.5.3");
    for branch in ["old", "older", "live", "titled"] {
        swarm.create_in_app(&swarm.app, branch);
    }
    swarm.app.set("titled", "label = 'A title'");
    ["old", "older"].iter().for_each(|branch| swarm.app.archive(branch));
    std::fs::remove_file(swarm.repo.join("hiveform.toml")).unwrap();

    swarm.hiveform(&["init"]).exits(0).says("with 2 workspaces");
    let manifest = read(&swarm.repo.join("hiveform.toml"));
    assert!(
        manifest.ends_with("[workspaces.live]\n\n[workspaces.titled]\ntitle = \"A title\"\n"),
        "{manifest}"
    );
    swarm.plans(&["policy:create", "app:update"]);
    swarm.apply();
    swarm.assert_converged();
    assert_eq!([swarm.id("live")], *swarm.app.get("live", "id"));
    assert!(swarm.app.take_commands().iter().all(|call| call == "workspace list all"));
}

#[test]
fn the_app_decides_what_is_archived_and_mail_is_kept() {
    let swarm = Swarm::with_api("2.5.7");
    let mesh = swarm.mesh();
    let id = swarm.id("api");
    mesh.send("someone", &id, "unread");
    swarm.app.archive("api");
    swarm.plans(&["app:update"]).says("+api     = archived");
    swarm.apply();
    assert!(mesh.registered().is_empty() && mesh.marker(&id).exists());
    swarm.assert_converged();

    swarm.app.unarchive("api");
    swarm.plans(&["app:update"]);
    swarm.apply();
    assert_eq!((mesh.registered(), mesh.bodies(&id)), (vec![id], vec!["unread".to_owned()]));
    swarm.assert_converged();
}

#[test]
fn a_workspace_that_a_person_archived_and_restored_stays_open() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.finish_api();
    swarm.app.archive("api");
    swarm.apply();
    swarm.app.unarchive("api");
    swarm.plans(&["app:update", "workspace.api waiting restored"]);
    swarm.apply();
    swarm.plans(&["workspace.api waiting restored"]);
}

#[test]
fn a_row_whose_workspace_the_app_deleted_is_retired_and_nothing_comes_back() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.app.sql("DELETE FROM builders WHERE branchName = 'api'", []);
    swarm.plans(&["workspace.api unhealthy not_in_app"]);
    swarm.git(&swarm.repo, &["worktree", "remove", swarm.worktree("api").to_str().unwrap()]);
    swarm.apply();
    assert_eq!(swarm.mesh().registered(), [""; 0]);
    swarm.assert_converged();
}

#[test]
fn paths_that_differ_are_reported_and_nothing_is_made() {
    let swarm = Swarm::with_api("2.5.7");
    let was = swarm.worktree("api");
    let now = swarm.root.join("moved");
    swarm.git(&swarm.repo, &["worktree", "move", was.to_str().unwrap(), now.to_str().unwrap()]);
    swarm.plans(&["workspace.api unhealthy path_differs"]).says("and git at ../moved");
    swarm.app.set("api", &format!("worktreePath = '{}'", now.display()));
    swarm.plans(&["workspace.api unhealthy path_differs"]).says("its id in the mesh");

    let swarm = Swarm::new("2.5.7");
    swarm.manifest("workspaces.api.state = 'active'");
    add_row(&swarm.app.db, REPOSITORY, "api", "main", &swarm.root.join("lost"));
    swarm.plans(&["workspace.api unhealthy app_only"]);
    swarm.app.archive("api");
    swarm.manifest("workspaces.api.state = 'absent'");
    swarm.plans(&["workspace.api blocked in_the_app"]);
}

#[test]
fn a_reused_branch_name_means_the_workspace_that_is_not_archived() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'archived'");
    swarm.apply();
    swarm
        .run(swarm.command("hivecontrol", &swarm.repo).args(["workspace", "create", "api"]))
        .exits(0);
    swarm.declare("title = 'Second'");
    swarm.confirm().exits(2).says("rename it to \"Second\" in the DevSwarm app");
    let ids = swarm.app.get("api", "id");
    assert_eq!(swarm.mesh().registered(), ids[1..]);

    swarm.declare("state = 'archived'");
    swarm.app.take_calls();
    swarm.apply();
    assert_eq!(swarm.calls_of("archive"), ids[1..]);
    swarm.assert_converged();
}

#[test]
fn a_plain_worktree_beside_the_apps_is_left_to_git() {
    let swarm = Swarm::new("2.5.7");
    swarm.git(&swarm.repo, &["worktree", "add", "-q", "../api"]);
    swarm.declare("state = 'absent'");
    swarm.apply_destructive().exits(0);
    assert!(!swarm.root.join("api").exists());
    assert_eq!(swarm.calls_of("delete"), [""; 0]);
}

#[test]
fn an_archived_workspace_grows_old_only_by_a_recorded_time() {
    let swarm = Swarm::new("2.5.7");
    swarm.create_in_app(&swarm.app, "api");
    swarm.commit(&swarm.worktree("api"), "api.txt", "one\n");
    swarm.git(&swarm.repo, &["merge", "-q", "api"]);
    swarm.git(&swarm.repo, &["push", "-q"]);
    swarm.app.archive("api");
    swarm.manifest("retention.archived_workspace_days = 30");
    swarm.apply();
    swarm.assert_converged();
    swarm.app.set("api", "archivedAt = '2026-01-01T02:00:00+02:00'");
    swarm.plans(&["policy:create", "workspace.api:delete"]);
}

#[test]
fn a_workspace_whose_row_was_lost_registers_again_under_the_apps_id() {
    for verb in [&["gate", "--set", "reviewed"][..], &["inbox", "pull"]] {
        let swarm = Swarm::with_api("2.5.7");
        let mesh = swarm.mesh();
        let id = swarm.id("api");
        mesh.db.execute("DELETE FROM registry WHERE id = ?", [&id]).unwrap();

        swarm.in_api(verb, 0);

        assert_eq!(mesh.registered(), [id], "{verb:?}");
    }
}
