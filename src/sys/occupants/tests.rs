#![allow(clippy::disallowed_types)]

use std::fs::{File, FileTimes};
use std::io::Read;
use std::process::{Child, Command, Stdio};

use super::*;

/// A `cat` that has started in a folder, and ends when dropped.
struct Sitter(Child);

impl Sitter {
    fn new(folder: &Path, stdin: impl Into<Stdio>) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", "echo; exec cat"]).current_dir(folder).stdin(stdin);
        let mut child = shell.stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(child)
    }

    fn pid(&self) -> Pid {
        Pid::from_u32(self.0.id())
    }
}

impl Drop for Sitter {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn other_processes_count_and_our_own_do_not() {
    let root = tempfile::tempdir().unwrap();
    let [tree, deep, link] = ["tree", "tree/deep", "link"].map(|name| root.path().join(name));
    fs::create_dir_all(&deep).unwrap();
    std::os::unix::fs::symlink(&tree, &link).unwrap();
    let [other, hiveform] = [&deep, &tree].map(|folder| Sitter::new(folder, Stdio::piped()));

    let occupants =
        Occupants::without_family_of(hiveform.pid(), sysinfo::UpdateKind::Never).unwrap();
    let found = occupants.inside(&link);
    assert!(matches!(&found[..], [one] if one.name.ends_with(&format!(" (pid {})", other.pid()))));
    assert_eq!(occupants.inside(&root.path().join("tre")), []);
    assert_eq!(last_typed_in(&[real_path(&tree)]).unwrap(), [None]);
    // This process is the parent of `hiveform`, as a shell would be.
    let parent = format!("(pid {})", std::process::id());
    assert!(occupants.inside(Path::new(".")).iter().any(|one| one.name.ends_with(&parent)));
    assert_eq!(Occupants::scan().unwrap().inside(&tree), []);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn the_terminal_tells_when_someone_last_typed() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and(unlockpt(&master)).unwrap();
    let flags = rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let device = rustix::fs::open(ptsname(&master, []).unwrap(), flags, 0.into()).unwrap();
    let terminal = File::from(device);
    let typed: Timestamp = "2020-01-01T00:00:00Z".parse().unwrap();
    terminal.set_times(FileTimes::new().set_accessed(typed.try_into().unwrap())).unwrap();

    let tree = tempfile::tempdir().unwrap();
    let _person = Sitter::new(tree.path(), terminal);
    let _daemon = Sitter::new(tree.path(), Stdio::piped());
    let folders = [real_path(tree.path()), tree.path().join("below")];
    assert_eq!(last_typed_in(&folders).unwrap(), [Some(typed), None]);
}

#[test]
fn a_program_is_known_by_the_names_that_macos_gives_it() {
    for (name, command, is_claude) in [
        ("claude", "", true),
        ("bash", "/bin/sh /opt/bin/claude --resume x", true),
        ("node", "node /opt/homebrew/bin/claude", true),
        ("Python", "/opt/Python.app/Contents/MacOS/Python /opt/bin/claude", true),
        ("python3.13", "python3.13 /opt/bin/claude", true),
        ("2.1.196", "claude --resume x", true),
        ("2.1.196", "/Users/a/.local/share/claude/versions/2.1.196 --resume x", true),
        ("2.1.196", "/Users/a/.local/share/claude/versions/2.1.196 --bg-spare", false),
        ("2.1.196", "/opt/other/versions/2.1.196", false),
        ("less", "less /opt/bin/claude", false),
        ("bash", "bash -c claude", false),
    ] {
        let words = command.split_whitespace().map(Into::into).collect();
        let process =
            Occupant { pid: 2, name: name.into(), folder: "/".into(), started_ms: 0, words };
        assert_eq!(process.is_named("claude"), is_claude, "{command}");
        if command.contains("--resume") {
            assert_eq!(process.arguments_of("claude").unwrap(), ["--resume", "x"]);
        }
    }
}
