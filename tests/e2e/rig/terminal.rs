//! A person at a terminal, and the destructive path that only they can take.

use std::fs::File;
use std::io::Read;
use std::process::{Command, Output, Stdio};

use rustix::fs::{Mode, OFlags, open};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use super::{Rig, Run, write};

/// A real pseudo-terminal.
pub struct Terminal {
    /// The person's end.
    pub console: File,
}

impl Terminal {
    pub fn new() -> Self {
        let console = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&console).and_then(|()| unlockpt(&console)).unwrap();
        Self { console: console.into() }
    }

    /// The program's end.
    pub fn device(&self) -> File {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        open(ptsname(&self.console, Vec::new()).unwrap(), flags, Mode::empty()).unwrap().into()
    }
}

impl Rig {
    /// Runs the command with a terminal on stdin.
    pub fn run_at_terminal(&self, command: &mut Command) -> Run {
        let terminal = Terminal::new();
        self.run(command.stdin(terminal.device()))
    }

    /// Runs the command with all three streams on a terminal. Its `stdout` is what was drawn.
    pub fn run_on_screen(&self, mut command: Command) -> Run {
        let mut terminal = Terminal::new();
        command.stdin(terminal.device()).stdout(terminal.device()).stderr(terminal.device());
        let child = command.spawn().unwrap();
        let mut stdout = Vec::new();
        drop(command);
        // Linux ends it with an error, once nobody has the device open.
        let _ = terminal.console.read_to_end(&mut stdout);
        Run::new(Output { stdout, ..child.wait_with_output().unwrap() }, &self.root)
    }

    /// Runs the command with a terminal on stderr. It is told to go on, by a file `go` in the home,
    /// once the terminal has shown `words`. Returns all that the terminal was sent.
    pub fn screen_of(&self, mut command: Command, words: &str) -> String {
        let mut terminal = Terminal::new();
        let size = Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&terminal.console, size).unwrap();
        command.env("TERM", "xterm").stdout(Stdio::null()).stderr(terminal.device());
        let mut child = command.spawn().unwrap();
        drop(command);
        let mut screen = Vec::new();
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = terminal.console.read(&mut buffer) {
            screen.extend(&buffer[..count]);
            if String::from_utf8_lossy(&screen).contains(words) {
                write(&self.home.join("go"), "");
            }
        }
        child.wait().unwrap();
        String::from_utf8(screen).unwrap()
    }

    pub fn hiveform_at_terminal(&self, args: &[&str]) -> Run {
        self.run_at_terminal(&mut self.hiveform_command(args))
    }

    /// Saves a plan with `plan` or `undo` and their arguments, and returns the command it prints.
    #[track_caller]
    pub fn save_plan(&self, args: &[&str]) -> Command {
        let saved = self.hiveform(&[args, &["--out", "plan.json"]].concat()).exits(0);
        let saved = saved.says(": hiveform apply plan.json");
        let (_, printed) = saved.stdout.rsplit_once(": hiveform ").unwrap();
        let mut command = self.hiveform_command(&[]);
        command.args(shlex::split(printed).unwrap());
        command
    }

    /// Applies the whole plan, its destructive actions included.
    #[track_caller]
    pub fn apply_destructive(&self) -> Run {
        self.run_at_terminal(&mut self.save_plan(&["plan"]))
    }
}
