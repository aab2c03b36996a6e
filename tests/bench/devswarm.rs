//! `plan` where DevSwarm is the provider, against the stand-in for `hivecontrol`.

use crate::measure::compare;
use crate::rig::Rig;

pub fn plan() {
    for (archived, open) in [(80, 6), (800, 60)] {
        let rig = Rig::new();
        let app = rig.install_app("2.5.7");
        for n in 0..archived + open {
            let branch = format!("w{n}");
            rig.create_in_app(&app, &branch);
            if n < archived {
                app.archive(&branch);
            }
        }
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
