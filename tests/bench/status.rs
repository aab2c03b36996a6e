//! `status`, beside worktrunk's listing and clash's.

use crate::measure::{Prepare, compare, is_installed};
use crate::plan::program;
use crate::swarm::{Size, Swarm, USUAL};

pub fn sizes() {
    for (workspaces, files, rounds) in [(5, 2000, 15), (30, 2000, 15), (300, 200, 3)] {
        let Swarm { rig, .. } =
            &Swarm::new(Size { workspaces, files, finished: workspaces / 6, ..USUAL });
        let list = || program(rig, "wt", &["list", "--format", "json"]);
        let peer = is_installed("wt").then_some(("`wt list --format json`", &list as Prepare));
        compare(
            &format!("`status`, {workspaces} workspaces of {files} files"),
            rounds,
            &|| rig.hiveform_command(&["status"]),
            peer,
        );
    }
}

/// Five pairs edit one line, and five more edit the two ends of one file.
pub fn conflicts() {
    let swarm = Swarm::new(Size { finished: 0, ..USUAL });
    let rig = &swarm.rig;
    for (n, id) in swarm.ids[..20].iter().enumerate() {
        let line = if n < 10 || n % 2 == 0 { 1 } else { 20 };
        rig.script(
            &swarm.worktree(id),
            &format!("sed -i {line}s/^/{id}/ src/m0/f{}.txt; git commit -qam Edit", n / 2),
        );
        // Or git would have to read every file that is as new as its index.
        rig.script(
            &swarm.worktree(id),
            "touch -d '2 seconds' \"$(git rev-parse --git-dir)/index\"",
        );
    }
    assert_eq!(rig.hiveform(&["status"]).stdout.matches("conflicts with").count(), 5);
    let clash = || program(rig, "sh", &["-c", "clash status --json; [ $? -le 2 ]"]);
    let peer = is_installed("clash").then_some(("`clash status --json`", &clash as Prepare));
    compare(
        "`status`, 5 conflicts among 30 workspaces",
        5,
        &|| rig.hiveform_command(&["status"]),
        peer,
    );
}
