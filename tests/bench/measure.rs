//! Timing one process, and one row of the table of peers.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessesToUpdate, System};

use crate::goals::Goal;
use crate::rig::input;

/// Prepares one run, untimed, and returns the command to time.
pub type Prepare<'a, T = Command> = &'a dyn Fn() -> T;

/// One run. Its stdin stands apart, since a `Command` cannot hand that on to a wrapper.
pub struct Trial {
    pub command: Command,
    pub stdin: Option<File>,
    pub ending: Ending,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Exit(i32),
    /// It runs on, and is stopped at the line that holds this.
    Line(&'static str),
}

/// A run under GNU time, which adds a millisecond or so.
pub struct Weighed {
    pub took: Duration,
    /// Of the largest process, git included. None without GNU time.
    pub megabytes: Option<f64>,
    /// Both streams.
    pub said: String,
}

impl From<Command> for Trial {
    fn from(command: Command) -> Self {
        Self { command, stdin: None, ending: Ending::Exit(0) }
    }
}

impl Trial {
    pub fn reading(self, text: impl ToString) -> Self {
        Self { stdin: Some(input(text)), ..self }
    }

    pub fn time(mut self) -> Duration {
        if let Ending::Exit(_) = self.ending {
            return self.run(|command, _| command.stdout(Stdio::null()), Pid::from_child).0;
        }
        self.run(Command::stdout, Pid::from_child).0
    }

    pub fn weigh(mut self) -> Weighed {
        let own = &self.command;
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut timed = Command::new("/usr/bin/time");
        timed.args(["-f", "%M", "-o"]).arg(report.path());
        timed.arg(own.get_program()).args(own.get_args()).stdin(Stdio::null());
        timed.current_dir(own.get_current_dir().unwrap_or(Path::new("."))).env_clear();
        timed.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let (took, said) = if cfg!(target_os = "linux") && Path::new(timed.get_program()).exists() {
            Self { command: timed, ..self }.run(Command::stdout, only_child)
        } else {
            self.run(Command::stdout, Pid::from_child)
        };
        let report = fs::read_to_string(report).unwrap();
        let kibibytes = report.lines().last().map(|line| line.parse::<f64>().unwrap());
        Weighed { took, megabytes: kibibytes.map(|it| it * 1024.0 / 1e6), said }
    }

    fn run(
        &mut self,
        direct_stdout: fn(&mut Command, io::PipeWriter) -> &mut Command,
        to_stop: fn(&std::process::Child) -> Pid,
    ) -> (Duration, String) {
        let (command, (output, writer)) = (&mut self.command, io::pipe().unwrap());
        self.stdin.take().map(|file| command.stdin(file));
        direct_stdout(command.stderr(writer.try_clone().unwrap()), writer);
        let mut output = BufReader::new(output);
        let mut said = String::new();
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        // The output ends only once the command lets go of its copies.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        match self.ending {
            Ending::Exit(code) => {
                output.read_to_string(&mut said).unwrap();
                let status = child.wait().unwrap();
                let took = started.elapsed();
                let end = &said[said.floor_char_boundary(said.len().saturating_sub(2000))..];
                assert_eq!(status.code(), Some(code), "{:?}: {end}", command.get_args());
                (took, said)
            }
            Ending::Line(words) => {
                let mut line_start = 0;
                while !said[line_start..].contains(words) {
                    line_start = said.len();
                    assert_ne!(output.read_line(&mut said).unwrap(), 0, "{command:?}: {said}");
                }
                let took = started.elapsed();
                kill_process(to_stop(&child), Signal::TERM).unwrap();
                child.wait().unwrap();
                (took, said)
            }
        }
    }
}

fn only_child(parent: &std::process::Child) -> Pid {
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::All, true);
    let parent = Some(sysinfo::Pid::from_u32(parent.id()));
    let child = system.processes().values().find(|process| process.parent() == parent).unwrap();
    Pid::from_raw(child.pid().as_u32() as i32).unwrap()
}

pub fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap()).any(|folder| folder.join(program).is_file())
}

/// Prints the medians of `rounds` runs of each, after one that warms the caches.
pub fn compare<T: Into<Trial>>(
    work: &str,
    rounds: usize,
    ours: Prepare<T>,
    peer: Option<(&str, Prepare)>,
) {
    static HEADER: Once = Once::new();
    HEADER.call_once(|| {
        println!("| Work | hiveform | Peak memory | Peer | Its time | Ratio | Goal |");
        println!("|---|--:|--:|---|--:|--:|--:|");
    });
    let mut our_times = Vec::new();
    let mut peer_times = Vec::new();
    for _ in 0..=rounds {
        our_times.push(ours().into().time());
        peer_times.extend(peer.map(|(_, prepare)| Trial::from(prepare()).time()));
    }
    let our_time = median(&mut our_times[1..]);
    let versus = peer.map_or(" | | | ".into(), |(name, _)| {
        let peer_time = median(&mut peer_times[1..]);
        let faster = peer_time / our_time;
        let ratio = match faster {
            1.0.. => format!("{faster:.1}x faster"),
            _ => format!("{:.2}x its time", faster.recip()),
        };
        let goal = Goal::of(work, name);
        let ratio = bold_if(goal.is_some_and(|goal| !goal.is_met(faster)), ratio);
        let goal = goal.map(|goal| goal.to_string()).unwrap_or_default();
        format!("{name} | {} | {ratio} | {goal}", shown(peer_time))
    });
    let memory = shown_memory(ours().into().weigh().megabytes);
    println!("| {work} | {} | {memory} | {versus} |", shown(our_time));
}

/// A figure that misses its goal is bold.
pub fn bold_if(misses: bool, figure: String) -> String {
    if misses { format!("**{figure}**") } else { figure }
}

pub fn shown(milliseconds: f64) -> String {
    format!(
        "{milliseconds:.*} ms",
        if milliseconds < 3.0 { 2 } else { (milliseconds < 100.0).into() }
    )
}

pub fn shown_memory(megabytes: Option<f64>) -> String {
    megabytes.map(|it| bold_if(it > 100.0, format!("{it:.0} MB"))).unwrap_or_default()
}

/// In milliseconds.
pub fn median(times: &mut [Duration]) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
