//! `status` and `ui`, beside worktrunk's listing and clash's.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::measure::{Ending, Prepare, Trial, compare, is_installed};
use crate::plan::program;
use crate::swarm::{Size, Swarm, USUAL, settle_index};

/// With this argument and a folder of worktrees, the benchmark does nothing but walk them.
const WALK: &str = "--walk";

pub fn usual() {
    beside_worktrunk(30, 2000, 15);
}

pub fn sizes() {
    for (workspaces, files, rounds) in [(5, 2000, 15), (30, 20_000, 3), (300, 200, 3)] {
        beside_worktrunk(workspaces, files, rounds);
    }
}

fn beside_worktrunk(workspaces: usize, files: usize, rounds: usize) {
    let swarm = Swarm::new(Size { workspaces, files, finished: workspaces / 6, ..USUAL });
    let rig = &swarm.rig;
    let list = || program(rig, "wt", &["list", "--format", "json"]);
    let peer = is_installed("wt").then_some(("`wt list --format json`", &list as Prepare));
    let row = |work: &str, command: Prepare, ending| {
        let work = format!("{work}, {workspaces} workspaces of {files} files");
        compare(&work, rounds, &|| Trial { ending, ..command().into() }, peer);
    };
    let status = || rig.hiveform_command(&["status"]);
    row("The first table of `status`", &status, Ending::Drawn("uncommitted", ""));
    row("The first table of `ui`", &|| rig.hiveform_command(&["ui"]), Ending::Drawn("quit", "q"));
    row("`status --json`", &|| rig.hiveform_command(&["status", "--json"]), Ending::Exit(0));
    let walk = || {
        let mut walk = Command::new(env::current_exe().unwrap());
        walk.arg(WALK).arg(swarm.worktree(""));
        walk
    };
    row("A bare walk that stats each file", &walk, Ending::Exit(0));
}

/// The least that any scan for uncommitted work must do, on a thread for each core.
pub fn walk_if_asked() {
    let arguments = Vec::from_iter(env::args().skip(1));
    if let [flag, folder] = &arguments[..]
        && flag == WALK
    {
        let worktrees = Vec::from_iter(Path::new(folder).read_dir().unwrap().map(Result::unwrap));
        let cores = std::thread::available_parallelism().unwrap().get();
        std::thread::scope(|scope| {
            for some in worktrees.chunks(worktrees.len().div_ceil(cores)) {
                scope.spawn(|| some.iter().for_each(stat_all));
            }
        });
        std::process::exit(0);
    }
}

fn stat_all(entry: &std::fs::DirEntry) {
    if entry.metadata().unwrap().is_dir() {
        entry.path().read_dir().unwrap().for_each(|inner| stat_all(&inner.unwrap()));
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
        settle_index(&rig.repo.join(".git/worktrees").join(id));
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

/// Every workspace edits one long file: each at a place of its own, or all in its first line.
pub fn one_file() {
    for (place, step) in [("each in its own place", 10), ("all in one line", 0)] {
        let [few, many] = [30, 300].map(|workspaces| {
            let swarm = Swarm::new(Size { workspaces, files: 20, messages: 0, finished: 0 });
            let rig = &swarm.rig;
            rig.script(
                &rig.repo,
                "seq 3000 > list; git add list; git commit -qm List; git push -q",
            );
            for (n, id) in swarm.ids.iter().enumerate() {
                let edit = format!("sed -i {}s/^/{id}/ list; git commit -qam Edit", 1 + n * step);
                rig.script(&swarm.worktree(id), &format!("git rebase -q main; {edit}"));
                settle_index(&rig.repo.join(".git/worktrees").join(id));
            }
            assert_eq!(rig.hiveform(&["status"]).stdout.contains("conflicts with"), step == 0);
            swarm
        });
        compare(
            &format!("`status`, 300 workspaces edit one file, {place}"),
            3,
            &|| many.rig.hiveform_command(&["status"]),
            Some(("The same among 30", &|| few.rig.hiveform_command(&["status"]))),
        );
    }
}
