//! The commands under test, and running one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use rustix::process::Pid;
use serde_json::Value;

use super::manifest::{AWKWARD, BRANCHES, Branch, pick, prompt};
use super::night::check_tells_no_token;
use super::sight::{Sight, Standing};
use super::world::World;
use crate::rig::{Run, Terminal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verb {
    Apply,
    /// A saved plan, its destructive actions included.
    Destroy,
    Undo,
    UndoDestroying,
    Supervise,
    RestoreMonth,
    Spawn(Branch),
    Archive(Branch),
    Unarchive(Branch),
    /// From the Primary to this workspace.
    Send(Branch),
    Done(Branch),
    Gate(Branch),
    Heartbeat(Branch),
    /// In this workspace, or in the Primary.
    Read(Option<Branch>),
    Pull(Branch),
    /// From this workspace into the Primary's checkout.
    MergeLocally(Branch),
}

impl Verb {
    pub fn random(random: &mut Rng, sight: &Sight) -> Self {
        use Verb::*;
        let present = sight.with_worktree();
        let on = pick(random, if present.is_empty() { &BRANCHES } else { &present });
        let is_archived = sight.workspaces[on].standing == Standing::Archived;
        let toggle = if is_archived { Unarchive(on) } else { Archive(on) };
        let spawn = Spawn(pick(random, &BRANCHES));
        let own = Read(Some(on));
        let primarys = Read(None);
        match random.u8(..20) {
            0..5 => Apply,
            5..9 => Destroy,
            9..11 => Supervise,
            11..14 => pick(random, &[Undo, Undo, Undo, UndoDestroying, RestoreMonth]),
            14..16 => pick(random, &[toggle, spawn]),
            _ => pick(
                random,
                &[
                    Send(on),
                    Done(on),
                    Gate(on),
                    Heartbeat(on),
                    own,
                    primarys,
                    Pull(on),
                    MergeLocally(on),
                ],
            ),
        }
    }

    pub fn kind(self) -> String {
        format!("{self:?}").split('(').take(1).collect()
    }

    pub fn follows_the_manifest(self) -> bool {
        matches!(self, Self::Apply | Self::Destroy)
    }

    pub fn is_undo(self) -> bool {
        matches!(self, Self::Undo | Self::UndoDestroying)
    }

    /// Whether it is run until it has nothing left to do.
    pub fn converges(self) -> bool {
        self.follows_the_manifest() || self.is_undo() || self == Self::Supervise
    }
}

#[derive(Clone)]
pub struct Call {
    pub verb: Verb,
    pub words: Vec<String>,
    folder: PathBuf,
    /// The message that it sends.
    pub text: Option<String>,
}

/// A command in a session of its own.
pub struct Started {
    pub pid: Pid,
    /// Comes once every process that it started has ended too.
    output: Receiver<Output>,
}

impl World<'_> {
    /// None if there is nothing to call.
    pub fn call(&mut self, verb: Verb) -> Option<Call> {
        let mut text = None;
        let at = match verb {
            Verb::Done(it) | Verb::Gate(it) | Verb::Heartbeat(it) | Verb::Pull(it) => Some(it),
            Verb::MergeLocally(it) => Some(it),
            Verb::Read(reader) => reader,
            _ => None,
        };
        let id = |branch| self.sight().workspaces[branch].id.clone();
        let words = match verb {
            Verb::Apply => owned(&["apply", "--confirm", "--json"]),
            Verb::Undo => owned(&["undo", "--confirm", "--json"]),
            Verb::Destroy => self.saved_plan("plan")?,
            Verb::UndoDestroying => self.saved_plan("undo")?,
            Verb::Supervise => owned(&["supervise"]),
            Verb::RestoreMonth => owned(&["retention", "restore", "--month", "2025-03"]),
            Verb::Spawn(branch) => owned(&["spawn", branch, "-p", &prompt(branch)]),
            Verb::Archive(branch) => owned(&["archive", branch]),
            Verb::Unarchive(branch) => owned(&["unarchive", branch]),
            Verb::Send(branch) => {
                let to = id(branch)?;
                owned(&["send", "--to", &to, "--message", text.insert(self.memory.new_text())])
            }
            Verb::Done(branch) => {
                let summary = format!("{branch} is done at {} {AWKWARD}", self.tip(branch));
                owned(&["done", "--summary", text.insert(summary)])
            }
            Verb::Gate(_) => owned(&["gate", "--set", "reviewed"]),
            Verb::Heartbeat(_) => owned(&["heartbeat", "--summary", AWKWARD]),
            Verb::Read(_) => owned(&["inbox", "read-primary", "--ack-after-print"]),
            Verb::Pull(_) => owned(&["inbox", "pull"]),
            Verb::MergeLocally(_) => owned(&["merge"]),
        };
        let folder = at.map_or(self.rig.repo.clone(), |branch| self.worktree(branch));
        folder.join("README.md").exists().then_some(Call { verb, words, folder, text })
    }

    /// A person saves a plan, reads it, and takes the command that it prints.
    fn saved_plan(&mut self, verb: &str) -> Option<Vec<String>> {
        let saved = self.rig.hiveform(&[verb, "--out", "plan.json"]);
        let (_, printed) = saved.stdout.rsplit_once(": hiveform apply plan.json")?;
        let plan: Value =
            serde_json::from_slice(&fs::read(self.rig.repo.join("plan.json")).unwrap()).unwrap();
        let actions = plan["actions"].as_array().unwrap().iter();
        for action in actions.filter(|action| action["destructive"] == true) {
            self.confirm(action["id"].as_str().unwrap());
        }
        shlex::split(&format!("apply plan.json --json {printed}"))
    }

    /// `wrapper` is the start of the command line, such as `env NAME=VALUE`.
    pub fn command(&self, call: &Call, wrapper: &[String]) -> Command {
        let mut command = self.command_with_token("setsid", &call.folder);
        command.args(["sh", "-c", "FAULT_LEADER=$$ exec \"$@\" 9>&1", "sh"]).args(wrapper);
        command.arg("hiveform").args(&call.words);
        command.env("FAULT_BY", if call.verb.follows_the_manifest() { "apply" } else { "timer" });
        command.envs((call.verb == Verb::Supervise).then_some(("HIVEFORM_AUTOMATION", "1")));
        command
    }

    pub fn start(&self, call: &Call, wrapper: &[String]) -> Started {
        let mut command = self.command(call, wrapper);
        let is_typed = matches!(call.verb, Verb::Destroy | Verb::UndoDestroying);
        let terminal = is_typed.then(Terminal::new);
        terminal.iter().for_each(|terminal| _ = command.stdin(terminal.device()));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (pid, (sender, output)) = (Pid::from_child(&child), mpsc::channel());
        thread::spawn(move || (sender.send(child.wait_with_output().unwrap()).is_ok(), terminal));
        Started { pid, output }
    }

    /// Runs `strike` after `delay`, unless the command has ended by then.
    pub fn wait(&mut self, started: Started, delay: Duration, strike: impl FnOnce(Pid)) -> Run {
        let output = started.output.recv_timeout(delay).or_else(|_| {
            strike(started.pid);
            started.output.recv_timeout(Duration::from_mins(5))
        });
        let Ok(output) = output else {
            super::fault::kill_session(started.pid);
            panic!("promise 6: the command hangs");
        };
        let run = Run::new(output, &self.rig.root);
        check_tells_no_token(&run);
        let outcomes = Results::of(&run).map(|results| format!("{results:#?}\n{}", run.stderr));
        let start = || run.to_string().split_whitespace().take(80).collect::<Vec<_>>().join(" ");
        self.transcript += &format!("{}\n", outcomes.unwrap_or_else(start));
        run
    }

    pub fn finish(&mut self, started: Started) -> Run {
        self.wait(started, Duration::ZERO, |_| ())
    }
}

pub fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

/// What an apply, an undo or a sweep says of its actions.
#[derive(Debug, Default, PartialEq)]
pub struct Results {
    pub done: BTreeSet<String>,
    /// What it says of each of those.
    pub notes: BTreeMap<String, String>,
    /// Those that failed, were partial or were skipped, each with the cause.
    pub fell_short: Vec<String>,
}

impl Results {
    pub fn of(run: &Run) -> Option<Self> {
        let mut results = Self::default();
        let mut add = |id: &str, status: &str, detail: &str| match status {
            "done" => {
                results.done.insert(id.into());
                results.notes.insert(id.into(), detail.into());
            }
            "failed" | "partial" | "skipped" => {
                results.fell_short.push(format!("{id} {status}: {detail}"))
            }
            _ => {}
        };
        if let Ok(answer) = serde_json::from_str::<Value>(&run.stdout) {
            for result in answer["results"].as_array()? {
                let text = |key| result[key].as_str().unwrap();
                add(text("id"), text("status"), text("detail"));
            }
        } else {
            for (id, rest) in run.stdout.lines().filter_map(|line| line.split_once(": ")) {
                let (status, detail) = rest.split_once(' ').unwrap_or((rest, ""));
                add(id, status, detail);
            }
        }
        (!results.done.is_empty() || !results.fell_short.is_empty()).then_some(results)
    }
}
