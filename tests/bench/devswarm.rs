//! `plan` where DevSwarm is the provider, against the stand-in for `hivecontrol`.

use crate::measure::compare;
use crate::swarm::{Size, Swarm};

pub fn plan() {
    for (archived, open) in [(80, 6), (800, 60)] {
        let swarm = Swarm::with_uuids(Size {
            workspaces: archived + open,
            files: 0,
            messages: 0,
            finished: 0,
        });
        let rig = &swarm.rig;
        let app = swarm.move_into_app();
        swarm.archive(archived, Some(&app));
        std::fs::remove_file(rig.repo.join("hiveform.toml")).unwrap();
        rig.hiveform(&["init"]).exits(0);
        rig.apply();
        app.take_calls();
        rig.assert_converged();
        let calls = app.take_calls().len();
        let work = format!(
            "`plan`, DevSwarm stand-in, {archived} archived and {open} open; `hivecontrol` calls: {calls}"
        );
        compare(&work, 15, &|| rig.hiveform_command(&["plan", "--detailed-exitcode"]), None);
    }
}
