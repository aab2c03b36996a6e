use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use super::*;
use crate::rig::wait_until;

/// A Monitor. Its watcher ends when this is dropped, because the pipe closes.
struct Monitor(Lines<BufReader<ChildStdout>>);

impl Monitor {
    fn start(agent: &Agent) -> (Self, Child) {
        let mut command = agent.rig.hiveform_command(&["wake-watch", "--poll", "250"]);
        let mut watcher =
            command.current_dir(&agent.folder).stdout(Stdio::piped()).spawn().unwrap();
        (Self(BufReader::new(watcher.stdout.take().unwrap()).lines()), watcher)
    }

    #[track_caller]
    fn wakes(&mut self, part: &str) {
        let line = self.0.next().unwrap().unwrap();
        assert!(line.starts_with("[wake-watch] ") && line.contains(part), "{line}");
    }
}

#[test]
fn the_watcher_speaks_once_for_each_piece_of_news_and_ends_with_its_reader() {
    let rig = swarm("[workspaces.a]");
    let child = Agent::claude(&rig, "a");
    let primary = Agent::claude(&rig, "main");
    let (mut monitor, mut watcher) = Monitor::start(&child);
    monitor.wakes("armed");
    assert_eq!(child.run("wake-watch").says("has a watcher already").stdout, "");
    child.run("inbox tick --quiet").says("watcherArmed true");
    child.run("send --broadcast --message 'my own'");
    primary.run(&format!("send --to {} --message hi", child.id()));
    monitor.wakes("1 unread");
    child.read_mail();
    primary.run("send --broadcast --message all");
    monitor.wakes("1 new broadcast");

    let mesh = rig.mesh();
    let summary = mesh.folder.join(format!("summaries/{}.json", mesh.key));
    write(&summary, "{");
    monitor.wakes("cannot see new mail");
    primary.run(&format!("send --to {} --message again", child.id()));
    monitor.wakes("1 unread");
    drop(monitor);
    wait_until("the watcher ends", || watcher.try_wait().unwrap().is_some());
    assert!(watcher.wait().unwrap().success());
    child.run("inbox tick --quiet").says("watcherArmed false");
}

#[test]
fn a_primary_with_no_child_needs_no_watcher() {
    let rig = swarm("gates.required = ['done']");
    let primary = Agent::claude(&rig, "main");
    for name in [PROMPT, STOP] {
        primary.hears_nothing(name);
    }
    assert_eq!(primary.run("wake-watch").says("idle-skip").stdout, "");
}

#[test]
fn the_directive_fits_the_agent_and_the_role() {
    let rig = swarm("[workspaces.a]");
    let directive = |branch, variables: &[(&'static str, &'static str)]| {
        let agent = Agent { variables: variables.into(), ..Agent::claude(&rig, branch) };
        agent.run("wake-directive").json()["directive"].as_str().unwrap().to_owned()
    };
    assert!(directive("a", &[("CLAUDECODE", "1")]).contains("hooks wake you"));
    assert!(directive("main", &[("DEVSWARM_AI_AGENT", "Claude")]).contains("hooks wake you"));
    assert!(directive("a", &[("DEVSWARM_AI_AGENT", "codex")]).starts_with("Nothing wakes you"));
    assert_eq!(directive("a", &[]), "");
}
