//! Promise 14 with agents that stay alive, which a world that is saved and put back cannot have.

use std::{fs, thread};

use serde_json::json;

use crate::rig::{Crew, Rig, wait_until, write};

const APPLY: &[&str] = &["apply", "--confirm"];

/// Publishes what Claude Code does once its turn has ended. It and its child hold a lock for life,
/// and it is slow to end.
const CLAUDE: &str = r#"
    exec 8< .; flock -n 8 && company=alone || company=beside
    while [ $# -gt 0 ]; do
        case $1 in --session-id | --resume) how=$1 conversation=$2; esac; shift
    done
    transcripts=~/.claude/projects/$(printf %s "$PWD" | tr -c 'A-Za-z0-9' -)
    mkdir -p "$transcripts" ~/.claude/sessions
    sleep 0.05; echo '{"type": "user"}' >> "$transcripts/$conversation.jsonl"
    echo "{\"pid\": $$, \"status\": \"idle\"}" > ~/.claude/sessions/$$.json
    trap 'sleep 0.5; exit' TERM
    echo "$company $how $conversation $$" >> ~/starts
    sleep 600 & wait"#;

#[test]
fn a_kill_at_every_step_of_an_agent_leaves_one_in_one_conversation() {
    let points = hiveform::CRASH_POINTS.iter().filter(|it| it.starts_with("agent:"));
    let ends = ["StartAgent", "WakeAgent", "StopAgent"]
        .map(|kind| ["journalled", "performed"].map(|end| format!("apply:{end} in {kind}")));
    let points = Vec::from_iter(points.map(ToString::to_string).chain(ends.concat()));
    let at = |words: &[&str]| {
        Vec::from_iter(points.iter().filter(|it| words.iter().any(|word| it.contains(word))))
    };
    let [starts, wakes, stops] =
        [&["ordered", "launched", "Start"][..], &["waking", "Wake"], &["stopped", "Stop"]].map(at);
    assert_eq!(starts.len() + wakes.len() + stops.len(), points.len(), "a step is new");

    thread::scope(|scope| {
        for launch in ["headless", "tmux"] {
            // Without a terminal, each turn is a start.
            let wakes = if launch == "tmux" { &wakes[..] } else { &[] };
            let starts = &starts;
            let stops = &stops;
            scope.spawn(move || tour(launch, starts, wakes, stops));
        }
    });
}

fn tour(launch: &str, starts: &[&String], wakes: &[&String], stops: &[&String]) {
    let crew = Crew(Rig::new());
    crew.program("claude", CLAUDE);
    let trust =
        json!({"projects": {crew.repo.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    write(&crew.home.join(".claude.json"), &trust.to_string());
    let declare = |paused: bool| {
        crew.manifest(&format!(
            "setup.launch = '{launch}'\nworkspaces.a = {{ prompt = 'Do a', paused = {paused} }}"
        ))
    };
    // New mail lets it start or be woken with no pause.
    let resume = || {
        declare(false);
        crew.hiveform(&["reply", "a", "-m", "Go on"]).exits(0);
    };
    let has_agent = || fs::File::open(crew.worktree("a")).unwrap().try_lock().is_err();
    let race_and_check = |point: &str, wanted: bool| {
        let racers = [(); 2].map(|()| crew.spawn(&mut crew.hiveform_command(APPLY)));
        racers.into_iter().for_each(|racer| _ = racer.wait());
        assert_eq!(is_up(&crew), wanted, "promise 6: its agent, after a kill at {point}");
        check_starts(&crew, point);
        assert_eq!(has_agent(), wanted, "promise 14: an agent is left, after a kill at {point}");
    };

    declare(false);
    crew.confirm().exits(0);
    race_and_check("no step", true);
    for (start, stop) in starts.iter().zip(stops.iter().cycle()) {
        // A restart of one that runs.
        crew.crash_at(start, &["recover", "a"]);
        resume();
        race_and_check(start, true);

        declare(true);
        crew.crash_at(stop, APPLY);
        race_and_check(stop, false);

        resume();
        crew.crash_at(start, APPLY);
        resume();
        race_and_check(start, true);
    }
    for wake in wakes {
        answer(&crew);
        resume();
        wait_until("a wake is due", || crew.outline().contains(&"agent.a:wake".into()));
        crew.crash_at(wake, APPLY);
        race_and_check(wake, true);
    }
}

/// Waits until an agent that has a process has also noted its start.
fn is_up(crew: &Crew) -> bool {
    let pid = crew.agent("a", "process");
    let has_noted = || crew.noted("starts").iter().any(|it| it.ends_with(&format!(" {pid}")));
    wait_until("it is up", || pid.is_empty() || has_noted());
    !pid.is_empty()
}

fn check_starts(crew: &Crew, point: &str) {
    let starts = crew.noted("starts");
    let conversation = starts[0].split(' ').nth(2).unwrap();
    let is_alone = starts.iter().all(|it| it.starts_with("alone "));
    assert!(is_alone, "promise 14: two agents at once, after a kill at {point}: {starts:#?}");
    let resumes = starts[1..].iter().all(|it| it.contains(&format!(" --resume {conversation} ")));
    assert!(resumes, "promise 14: a new conversation, after a kill at {point}: {starts:#?}");
}

/// The agent acts on its last wake.
fn answer(crew: &Crew) {
    crew.script(&crew.home, "touch .claude/projects/*/*.jsonl");
}
