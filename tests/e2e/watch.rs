//! The live plan.

use std::fs::{self, File};
use std::process::Child;
use std::thread;
use std::time::Duration;

use crate::rig::{Rig, read, wait_until, write};

pub struct Watch<'a>(&'a Rig, Child);

impl<'a> Watch<'a> {
    pub fn start(rig: &'a Rig) -> Self {
        let screen = File::create(rig.root.join("screen")).unwrap();
        let mut command = rig.hiveform_command(&["watch"]);
        Self(rig, command.env("GIT_TRACE", rig.root.join("calls")).stdout(screen).spawn().unwrap())
    }

    /// Waits until the newest plan holds `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) {
        let screen = self.0.root.join("screen");
        wait_until(text, || read(&screen).rsplit("Plan at ").next().unwrap().contains(text));
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.1.kill().unwrap();
        self.1.wait().unwrap();
    }
}

#[test]
fn it_follows_the_manifest_its_prompts_the_refs_and_the_store() {
    let rig = Rig::new();
    let watch = Watch::start(&rig);
    watch.shows("there is no manifest");
    let save_by_rename = |text: &str| {
        write(&rig.repo.join("draft"), text);
        fs::rename(rig.repo.join("draft"), rig.repo.join("hiveform.toml")).unwrap();
    };
    save_by_rename("version = 1\n[workspaces.a");
    watch.shows("has 1 error");
    save_by_rename("version = 1\nworkspaces.a.prompt_file = 'tasks/a.md'");
    watch.shows("tasks/a.md");
    write(&rig.repo.join("tasks/a.md"), "Build it.");
    watch.shows("Build it.");
    let commit = rig.commit(&rig.repo, "later.txt", "later\n");
    watch.shows(&commit[..7]);
    rig.apply();
    watch.shows("No changes.");

    let held_open = rig.mesh();
    held_open.set_gate(&rig.id("a"), "done", None);
    watch.shows("`tests_passed` is not set");
    rig.git(&rig.repo, &["worktree", "add", "-q", "../stray"]);
    watch.shows("unmanaged");
}

#[test]
fn it_does_not_wake_itself() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    rig.commit(&rig.worktree("a"), "work.txt", "work\n");
    rig.set_gates("a", &["done", "tests_passed"]);
    rig.git(&rig.worktree("a"), &["push", "-q", "origin", "HEAD:main"]);
    let watch = Watch::start(&rig);
    watch.shows("merged");
    let calls = read(&rig.root.join("calls"));
    assert!(calls.contains("config"));

    rig.plan();
    thread::sleep(Duration::from_secs(1));

    assert_eq!(read(&rig.root.join("calls")), calls);
}
