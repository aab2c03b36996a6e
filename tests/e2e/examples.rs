//! The files in `manifests/`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::rig::{Rig, outline, read, skip, wait_until, write};

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests").join(name)
}

#[test]
fn every_example_plans_in_a_fresh_clone() {
    let rig = Rig::new();
    rig.git(&rig.root, &["clone", "-q", "origin.git", "fresh"]);
    for file in std::fs::read_dir(example("")).unwrap() {
        let mut plan = rig.hiveform_command(&["-C", "../fresh", "plan", "--manifest"]);
        rig.run(plan.arg(file.unwrap().path())).exits(0).says("Plan: ");
    }
}

#[test]
fn quickstart() {
    let rig = Rig::new();
    let file = example("quickstart.toml");
    let run =
        |args: &[&str]| rig.run(rig.hiveform_command(args).arg("--manifest").arg(&file)).exits(0);
    run(&["apply", "--confirm"]).says("3 done");
    assert_eq!(outline(&run(&["plan", "--json"]).json()), ["workspace.demo/api waiting after"]);
}

/// A tmux server whose socket is in the scratch folder.
struct Tmux<'a>(&'a Rig);

impl Tmux<'_> {
    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.0.command(program, &self.0.repo);
        command.args(args).env("TMUX_TMPDIR", &self.0.root);
        command
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.command("tmux", &["kill-server"]).output();
    }
}

#[test]
fn tmux_brings_a_prompt_of_100_kb_to_the_agent_unchanged() {
    let rig = Rig::new();
    let tmux = Tmux(&rig);
    if tmux.command("tmux", &["-V"]).output().is_err() {
        return skip("tmux is not installed");
    }
    let line = "It's \"quoted\", `ticked`, $(expanded) $HOME \\ #{pane_id} {branch} %s é;\r\n";
    let prompt = line.repeat(100 * 1024 / line.len() + 1);
    write(&rig.repo.join("long.md"), &prompt);
    write(&rig.repo.join(".env"), "");
    let manifest =
        read(&example("tmux.toml")) + "[workspaces.\"it's/v1.2\"]\nprompt_file = 'long.md'";
    write(&rig.repo.join("hiveform.toml"), &manifest);
    let agent = "printf %s \"$1\" > \"$HOME/$HIVEFORM_NAME\"; echo \"$WEB_PORT\" >> \"$HOME/up\"; exec sleep 600";
    rig.program("claude", agent);

    rig.run(&mut tmux.command("hiveform", &["apply", "--confirm"])).exits(0);

    wait_until("the agents are up", || rig.noted("up").len() == 3);
    assert!(read(&rig.home.join("it-s-v1-2")) == prompt);
    assert!(rig.noted("up").iter().all(|port| port.parse::<u16>().is_ok()));
    let ask = |args| rig.run(&mut tmux.command("tmux", args)).exits(0).stdout;
    assert_eq!(ask(&["ls", "-F", "#S"]), "feat-search\nfix-cart\nit-s-v1-2\n");
    assert!(
        !ask(&["show-environment", "-g"]).contains("HIVEFORM"),
        "later sessions would inherit it"
    );
    rig.assert_converged();
}
