//! A process that runs for as long as it likes, under a hiveform process that stays to own it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1};

use super::Process;
use super::family::{Family, Mark};

/// How an owned process is connected.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams {
    /// It shares its owner's streams, which may be a terminal.
    Shared,
    /// It has no input, and its owner reads all of its output.
    Captured,
    /// Its owner writes to its stdin, and reads its stdout and stderr apart.
    Protocol,
}

/// Where some bytes came from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// Its stdout, under [`Streams::Protocol`].
    Protocol,
    /// Its other output.
    Output,
    /// The owner's own terminal.
    Keyboard,
}

/// The signals that an owner takes. Each one ends a wait.
pub struct Signals {
    bell: UnixStream,
    must_end: Arc<AtomicBool>,
    was_interrupted: Arc<AtomicBool>,
}

/// A running process with its family.
pub struct Owned {
    pub family: Family,
    pub pid: u32,
    sources: Vec<(Source, File)>,
    /// A thread does the writing, so that a process which does not read cannot block its owner.
    input: Option<mpsc::Sender<String>>,
    watchdog: Option<Child>,
}

impl Signals {
    pub fn take() -> Result<Self> {
        let (bell, rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        let signals = Self { bell, must_end: Arc::default(), was_interrupted: Arc::default() };
        signal_hook::flag::register(SIGTERM, signals.must_end.clone())?;
        signal_hook::flag::register(SIGHUP, signals.must_end.clone())?;
        signal_hook::flag::register(SIGINT, signals.was_interrupted.clone())?;
        for signal in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1] {
            signal_hook::low_level::pipe::register(signal, rope.try_clone()?)?;
        }
        Ok(signals)
    }

    /// Whether the owner has been told to end, or has lost its terminal.
    pub fn must_end(&self) -> bool {
        self.must_end.load(Ordering::Relaxed)
    }

    /// Whether Ctrl-C was pressed since the last call.
    pub fn take_interrupt(&self) -> bool {
        self.was_interrupted.swap(false, Ordering::Relaxed)
    }
}

impl Process {
    /// Starts it as the first of a family, whose head this process becomes.
    pub fn own(mut self, mark: Mark, streams: Streams) -> Result<Owned> {
        let mut sources = Vec::new();
        if streams == Streams::Shared {
            // Only the terminal's own process group may read from it.
            self.own_group = false;
            self.command.stdin(Stdio::inherit());
        } else {
            let (reader, writer) = io::pipe()?;
            sources.push((Source::Output, OwnedFd::from(reader).into()));
            self.command.stdout(writer.try_clone()?).stderr(writer);
        }
        if streams == Streams::Protocol {
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped());
        }
        let (family, mut child) = Family::start(&mut self, mark)?;
        sources.extend(child.stdout.take().map(|it| (Source::Protocol, OwnedFd::from(it).into())));
        let input = child.stdin.take().map(|mut stdin| {
            let (sender, lines) = mpsc::channel::<String>();
            thread::spawn(move || lines.iter().try_for_each(|line| writeln!(stdin, "{line}")));
            sender
        });
        Ok(Owned { family, pid: child.id(), sources, input, watchdog: None })
    }
}

impl Owned {
    /// Has it killed as soon as its owner is. A shell waits for the end of a pipe from the owner, and
    /// is itself ended with the family.
    pub fn end_with_owner(&mut self) -> Result<()> {
        let mut watchdog = Process::new("/bin/sh", Path::new("/"));
        watchdog.command.stdin(Stdio::piped());
        let script = format!("read _; kill -9 {}", self.pid);
        self.watchdog = Some(watchdog.args(["-c", &script]).silent()?);
        Ok(())
    }

    /// From now on, what a person types to the owner is among the sources.
    pub fn listen_to_keyboard(&mut self) -> Result<()> {
        self.sources.push((Source::Keyboard, io::stdin().as_fd().try_clone_to_owned()?.into()));
        Ok(())
    }

    /// Writes a line to its stdin, if that is open.
    pub fn send(&self, line: String) {
        if let Some(input) = &self.input {
            let _ = input.send(line);
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Waits for bytes, for a signal, or until `patience` is over.
    pub fn wait(
        &mut self,
        signals: &Signals,
        patience: Duration,
    ) -> Result<Vec<(Source, Vec<u8>)>> {
        let files = self.sources.iter().map(|(_, file)| file.as_fd()).chain([signals.bell.as_fd()]);
        let mut polled =
            Vec::from_iter(files.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)));
        match poll(&mut polled, Timespec::try_from(patience).ok().as_ref()).map_err(io::Error::from)
        {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(Vec::new()),
            result => result?,
        };
        let mut ready = Vec::from_iter(polled.iter().map(|it| !it.revents().is_empty()));
        if ready.pop() == Some(true) {
            let _ = (&signals.bell).read(&mut [0; 256]);
        }
        let mut ready = ready.into_iter();
        let mut came = Vec::new();
        self.sources.retain_mut(|(source, file)| {
            if ready.next() != Some(true) {
                return true;
            }
            let mut bytes = vec![0; 32 << 10];
            // A terminal that has closed gives an error in place of its end.
            let count = file.read(&mut bytes).unwrap_or(0);
            bytes.truncate(count);
            came.extend((count > 0).then_some((*source, bytes)));
            count > 0
        });
        Ok(came)
    }
}
