//! A sweep with nothing to do, beside a plan of the same swarm. The scheduler is a stand-in.

use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::measure::compare;
use crate::night::crew;
use crate::rig::read;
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
        let rig = &swarm.rig;
        let workspaces = swarm.workspace_tables();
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

/// The CPU time of the supervisor, of all that it runs and of the owners, as Linux counts it.
pub fn idle() {
    let tasks = String::from_iter((0..30).map(|n| format!("workspaces.t{n} = {{}}\n")));
    let crew = crew("echo $PPID >> ~/owners; sleep 600", &tasks);
    crew.apply();
    let watch =
        crew.hiveform_command(&["supervise", "--watch"]).stdout(Stdio::null()).spawn().unwrap();
    thread::sleep(Duration::from_secs(60));
    let owners = crew.noted("owners");
    assert_eq!(owners.len(), 30);
    let number = |pid: &str, file: &str, place: usize| -> u64 {
        let text = read(Path::new(&format!("/proc/{pid}/{file}")));
        text.split_whitespace().nth(place).unwrap().parse().unwrap()
    };
    // An owner uses far less than a clock tick at a time, so its time is taken in nanoseconds.
    let seconds = || {
        let ticks: u64 = (13..17).map(|place| number(&watch.id().to_string(), "stat", place)).sum();
        let nanoseconds: u64 = owners.iter().map(|pid| number(pid, "schedstat", 0)).sum();
        ticks as f64 / 100.0 + nanoseconds as f64 / 1e9
    };
    let before = seconds();
    thread::sleep(Duration::from_secs(100));
    let used = seconds() - before;
    println!("| `supervise --watch`, idle, with 30 owners | {used:.2}% of a core | | | | | 1% |");
    let pages = owners.iter().map(|pid| number(pid, "statm", 1)).max().unwrap();
    let megabytes = (pages * rustix::param::page_size() as u64) as f64 / 1e6;
    println!("| An owner's resident memory | {megabytes:.1} MB | | | | | 10 MB |");
    drop(crew);
    watch.wait_with_output().unwrap();
}
