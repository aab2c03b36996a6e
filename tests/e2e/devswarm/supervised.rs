//! The timer and `watch`, where the app owns the workspaces.

use super::Swarm;
use crate::watch::Watch;

#[test]
fn the_timer_archives_in_the_app_and_a_restore_there_sticks() {
    let swarm = Swarm::new("2.5.7");
    swarm.declare("[units.supervisor]\nunattended = ['archive', 'create']");
    swarm.hiveform(&["apply", "--confirm", "--exclude", "api"]).exits(0);
    swarm.sweep().says("workspace.api:create: done");
    swarm.finish_api();
    swarm.sweep().says("workspace.api:archive: done");
    swarm.app.unarchive("api");

    swarm.sweep();

    assert_eq!(swarm.calls_of("archive").len(), 1);
}

#[test]
fn watch_follows_the_apps_database() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'active'");
    let watch = Watch::start(&swarm);
    watch.shows("No changes.");
    swarm.app.archive("api");
    watch.shows("blocked");
}
