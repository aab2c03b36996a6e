//! The Bash guard, beside a program that does nothing, and the other hooks beside anti-hall's.

use std::cell::Cell;
use std::env;
use std::process::Command;

use crate::measure::{Prepare, Trial, compare};
use crate::rig::{Rig, bash_event, turn_event};
use crate::swarm::{Size, Swarm, USUAL};

pub fn guard() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    // By its full path, like hiveform: a search of PATH would flatter the guard.
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
    let path = folders.iter().map(|folder| folder.join("true")).find(|it| it.is_file()).unwrap();
    let nothing = || rig.command(&path, &rig.repo);
    for (kind, command, verdict) in [
        ("an everyday command", "cargo test --workspace 2>&1 | tail -n 20", "allow"),
        ("parsed and allowed", "git commit -qam \"Use hiveform\" && hiveform roster", "allow"),
        ("denied", "cd src && hivecontrol workspace monitor | head", "native_read"),
    ] {
        let event = bash_event(&rig.worktree("a"), command);
        assert_eq!(rig.run(&mut rig.hook_command(&event)).verdict(), verdict);
        let guard = || Trial::from(rig.hiveform_command(&["hook"])).reading(&event);
        compare(&format!("Bash guard, {kind}"), 500, &guard, Some(("`true`", &nothing as Prepare)));
    }
}

pub fn turns() {
    for (workspaces, messages) in [(30, 50_000), (300, 500_000)] {
        let swarm = Swarm::new(Size { workspaces, messages, files: 20, ..USUAL });
        let rig = &swarm.rig;
        let child = swarm.worktree("w7");
        rig.hiveform(&["send", "--to", "w7", "--message", "Rebase on main."]).exits(0);
        for (work, is_child, name, theirs, says) in [
            ("Primary's prompt hook", false, "UserPromptSubmit", "parent-inbox", "not-draining"),
            ("Primary's stop hook", false, "Stop", "parent-gate", "Stuck"),
            ("Child's prompt hook", true, "UserPromptSubmit", "child-turn", "unread"),
            ("Child's stop hook", true, "Stop", "child-gate", "unread"),
            ("Child's hook after a tool", true, "PostToolUse", "child-drain", ""),
        ] {
            let folder = if is_child { &child } else { &rig.repo };
            let round = Cell::new(0);
            // Each stop is a session's first, so that no cap spares either side its work.
            let event = || {
                let mut event = turn_event(folder, name);
                if name == "Stop" {
                    event["session_id"] = format!("s{}", round.replace(round.get() + 1)).into();
                }
                event
            };
            let in_app = |mut command: Command| {
                command.current_dir(folder).env("DEVSWARM_REPO_ID", "shop");
                let identity = [("DEVSWARM_BUILDER_ID", "w7"), ("DEVSWARM_SOURCE_BRANCH", "main")];
                command.envs(identity.into_iter().filter(|_| is_child));
                command
            };
            assert_eq!(rig.run(&mut in_app(rig.hook_command(event()))).says(says).stderr, "");
            let ours = || Trial::from(in_app(rig.hiveform_command(&["hook"]))).reading(event());
            let find = || rig.anti_hall_hook(folder, &format!("devswarm-{theirs}"), &event());
            let theirs = || in_app(find().unwrap());
            let peer = find().map(|_| ("anti-hall", &theirs as Prepare));
            let rounds = if workspaces > USUAL.workspaces && peer.is_some() { 3 } else { 11 };
            compare(&format!("{work}, {workspaces} workspaces"), rounds, &ours, peer);
        }
    }
}
