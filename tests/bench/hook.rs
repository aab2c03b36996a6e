//! The Bash guard, beside a program that does nothing.

use std::env;

use crate::measure::{Prepare, compare};
use crate::rig::{Rig, bash_event};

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
        let guard = || rig.hook_command(bash_event(&rig.worktree("a"), command));
        assert_eq!(rig.run(&mut guard()).verdict(), verdict);
        compare(&format!("Bash guard, {kind}"), 500, &guard, Some(("`true`", &nothing as Prepare)));
    }
}
