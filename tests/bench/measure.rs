//! Timing one process, and one row of the table of peers.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{Winsize, tcsetwinsize};
use sysinfo::{ProcessesToUpdate, System};

use crate::goals::Goal;
use crate::rig::{Terminal, input, installed};

/// Prepares one run, untimed, and returns the command to time.
pub type Prepare<'a, T = Command> = &'a dyn Fn() -> T;

/// One run. Its stdin stands apart, since a `Command` cannot hand that on to a wrapper.
pub struct Trial {
    pub command: Command,
    pub stdin: Option<File>,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Exit(i32),
    /// It runs on, and is stopped at the line that holds this.
    Line(&'static str),
    /// It runs on a terminal, and is timed until it has drawn the first. The second is then typed.
    Drawn(&'static str, &'static str),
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
        if let Ending::Drawn(words, keys) = self.ending {
            return self.run_on_screen(words, keys);
        }
        let (command, (output, writer)) = (&mut self.command, io::pipe().unwrap());
        self.stdin.take().map(|file| command.stdin(file));
        direct_stdout(command.stderr(writer.try_clone().unwrap()), writer);
        let mut output = BufReader::new(output);
        let mut said = String::new();
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        // The output ends only once the command lets go of its copies.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        if let Ending::Line(words) = self.ending {
            let mut line_start = 0;
            while !said[line_start..].contains(words) {
                line_start = said.len();
                assert_ne!(output.read_line(&mut said).unwrap(), 0, "{command:?}: {said}");
            }
            let took = started.elapsed();
            kill_process(to_stop(&child), Signal::TERM).unwrap();
            child.wait().unwrap();
            return (took, said);
        }
        output.read_to_string(&mut said).unwrap();
        let status = child.wait().unwrap();
        let took = started.elapsed();
        let end = &said[said.floor_char_boundary(said.len().saturating_sub(2000))..];
        let is_expected = status.code().map(Ending::Exit) == Some(self.ending);
        assert!(is_expected, "{:?}: {status}: {end}", command.get_args());
        (took, said)
    }

    fn run_on_screen(&mut self, words: &str, keys: &str) -> (Duration, String) {
        let mut terminal = Terminal::new();
        let size = Winsize { ws_row: 400, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&terminal.console, size).unwrap();
        let command = self.command.env("TERM", "xterm");
        command.stdin(terminal.device()).stdout(terminal.device()).stderr(terminal.device());
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut drawn = String::new();
        let mut buffer = [0; 4096];
        while !drawn.contains(words) {
            let count = terminal.console.read(&mut buffer).unwrap_or(0);
            assert_ne!(count, 0, "{:?}: {drawn}", command.get_args());
            drawn += &String::from_utf8_lossy(&buffer[..count]);
        }
        let took = started.elapsed();
        terminal.console.write_all(keys.as_bytes()).unwrap();
        // Linux ends it with an error, once nobody has the device open.
        let _ = io::copy(&mut terminal.console, &mut io::sink());
        assert!(child.wait().unwrap().success(), "{:?}: {drawn}", command.get_args());
        (took, drawn)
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
    installed(program).is_some()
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
