//! A sweep with nothing to do, beside a plan of the same swarm. The scheduler is a stand-in.

use crate::measure::compare;
use crate::swarm::{Size, Swarm, USUAL};

pub fn quiet() {
    // With nothing finished no worktree is read, and files would only make the setup slow.
    let idle = Size { finished: 0, files: 20, ..USUAL };
    for (size, duties) in [
        (USUAL, ""),
        (idle, "'nudge', 'check', 'land', 'create', 'archive'"),
        (Size { workspaces: 300, ..idle }, ""),
    ] {
        let swarm = Swarm::new(size);
        let (rig, workspaces) = (&swarm.rig, swarm.workspace_tables());
        let units = format!("scheduler = 'launchd'\nsupervisor.unattended = [{duties}]");
        rig.manifest(&format!("{workspaces}[units]\n{units}"));
        rig.hiveform(&["apply", "--confirm", "--exclude", "workspace.*"]).exits(0);
        rig.sweep();
        assert_eq!(rig.sweep().stdout, "");
        let unattended = if duties.is_empty() { "" } else { ", unattended" };
        let work = format!("`supervise`, quiet, {} workspaces{unattended}", size.workspaces);
        let plan = || rig.hiveform_command(&["plan"]);
        compare(&work, 15, &|| rig.hiveform_command(&["supervise"]), Some(("`plan`", &plan)));
    }
}
