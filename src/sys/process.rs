//! The only module that starts processes. Each has a timeout and is stopped with its children.
#![allow(clippy::disallowed_types)]

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use bytesize::ByteSize;
use jiff::SignedDuration;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::interrupt::interrupted;

/// How often a wait looks at the clock and for Ctrl-C.
const TICK: Duration = Duration::from_millis(20);
/// How long a stopped process has to clean up, such as git's lock files.
const GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    command: Command,
    timeout: Duration,
    input: Option<Vec<u8>>,
    output_limit: Option<ByteSize>,
    own_group: bool,
    explain: fn(Error) -> Error,
    started: Option<Result<Child>>,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// Its stderr, for an error message.
    pub fn said(&self) -> String {
        String::from_utf8_lossy(&self.stderr).trim().to_owned()
    }
}

#[derive(Debug)]
pub struct TimedOut(Duration);

impl std::fmt::Display for TimedOut {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "timed out after {:#}", SignedDuration::try_from(self.0).unwrap_or_default())
    }
}

impl Process {
    pub fn new(program: impl AsRef<OsStr>, folder: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).stdin(Stdio::null());
        Self {
            command,
            timeout: Duration::from_secs(120),
            input: None,
            output_limit: None,
            own_group: true,
            explain: |error| error,
            started: None,
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, names: &[&str]) -> Self {
        for name in names {
            self.command.env_remove(name);
        }
        self
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// It is stopped once either stream is longer.
    pub fn output_limit(self, limit: ByteSize) -> Self {
        Self { output_limit: Some(limit), ..self }
    }

    pub fn input(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(bytes.into()), ..self }
    }

    /// Unlike a pipe, this holds all of `bytes` even if hiveform is killed before they are read.
    pub fn input_from_file(mut self, bytes: &[u8]) -> Result<Self> {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes).and_then(|()| file.rewind())?;
        self.command.stdin(file);
        Ok(self)
    }

    /// Shares an empty, locked file as stdin, so that the lock stays held if hiveform is killed
    /// and the process runs on.
    pub fn holding(mut self, lock: &File) -> Result<Self> {
        self.command.stdin(lock.try_clone()?);
        Ok(self)
    }

    /// Stays in the terminal's process group, where it can ask for a passphrase.
    pub fn in_foreground(self) -> Self {
        Self { own_group: false, ..self }
    }

    /// Lets `explain` find a better cause for an error of [`Self::stdout`].
    pub fn explaining(self, explain: fn(Error) -> Error) -> Self {
        Self { explain, ..self }
    }

    /// Starts it now, so that the caller can work on without a thread. The caller must go on to
    /// take its output.
    pub fn started(mut self) -> Self {
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { started: Some(self.spawn()), ..self }
    }

    /// Runs it and collects both streams, whatever its exit status.
    pub fn output(mut self) -> Result<Output> {
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        self.run()
    }

    /// Collects only stderr. What it prints is in `file` even if it is stopped, or hiveform is.
    pub fn printing_to(mut self, file: &File) -> Result<Output> {
        self.command.stdout(file.try_clone()?).stderr(Stdio::piped());
        self.run()
    }

    /// Its stdout; a failure is an error that quotes its stderr.
    pub fn stdout(self) -> Result<Vec<u8>> {
        let (program, explain) = (self.program(), self.explain);
        let output = self.output().map_err(explain)?;
        match output.said().as_str() {
            _ if output.status.success() => Ok(output.stdout),
            "" => Err(explain(anyhow!("{program} failed ({})", output.status))),
            said => Err(explain(anyhow!("{program}: {said}"))),
        }
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.stdout()?).into_owned())
    }

    /// Runs it with both streams in `log`.
    pub fn logged(mut self, log: &File) -> Result<ExitStatus> {
        self.command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        Ok(self.run()?.status)
    }

    /// For a unit's own command: it shares hiveform's streams and process group, and has no timeout.
    pub fn wait_for_ever(mut self) -> Result<ExitStatus> {
        self.command.status().with_context(|| self.cannot_run())
    }

    /// For an agent, which outlives hiveform: it has a process group of its own and no timeout.
    pub fn detach(mut self, log: &File) -> Result<Child> {
        self.command.process_group(0).stdout(log.try_clone()?).stderr(log.try_clone()?);
        if let Some(input) = self.input.take() {
            self = self.input_from_file(&input)?;
        }
        self.command.spawn().with_context(|| self.cannot_run())
    }

    /// Becomes the program, with hiveform's own terminal. Returns only if that fails.
    pub fn replace_self(mut self) -> Error {
        anyhow!(self.command.stdin(Stdio::inherit()).exec()).context(self.cannot_run())
    }

    fn program(&self) -> String {
        self.command.get_program().display().to_string()
    }

    fn cannot_run(&self) -> String {
        let folder = self.command.get_current_dir().unwrap_or(Path::new("."));
        format!("cannot run `{}` in {}", self.program(), folder.display())
    }

    fn spawn(&mut self) -> Result<Child> {
        if self.own_group {
            self.command.process_group(0);
        }
        if self.input.is_some() {
            self.command.stdin(Stdio::piped());
        }
        self.command.spawn().with_context(|| self.cannot_run())
    }

    fn run(mut self) -> Result<Output> {
        let mut child = self.started.take().unwrap_or_else(|| self.spawn())?;
        thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), &self.input) {
                // A program that stops reading says why through its exit status.
                scope.spawn(move || stdin.write_all(input));
            }
            self.collect(&mut child).inspect_err(|_| self.stop(&mut child))
        })
        .with_context(|| format!("`{}`", self.program()))
    }

    fn collect(&self, child: &mut Child) -> Result<Output> {
        let started = Instant::now();
        let pipes =
            [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let mut streams =
            pipes.map(|pipe| Stream { pipe: pipe.map(File::from), bytes: Vec::new() });
        let mut pause = Duration::from_micros(20);
        let mut exited = None;
        loop {
            let open = streams.iter().any(|stream| stream.pipe.is_some());
            if !(open && read_some(&mut streams)?) {
                // Quiet after the exit means that only a daemon it started still holds the pipes.
                let was_over = exited.is_some();
                exited = child.try_wait()?;
                if let Some(status) = exited.filter(|_| was_over || !open) {
                    let [stdout, stderr] = streams.map(|stream| stream.bytes);
                    return Ok(Output { status, stdout, stderr });
                }
                if !open {
                    thread::sleep(pause);
                    pause = TICK.min(pause + pause / 4);
                }
            }
            if interrupted() {
                bail!("interrupted");
            }
            let longest = streams.iter().map(|stream| ByteSize(stream.bytes.len() as u64)).max();
            if let Some(limit) = self.output_limit.filter(|limit| longest > Some(*limit)) {
                bail!("its output is over the limit of {limit}");
            }
            if started.elapsed() > self.timeout {
                bail!(TimedOut(self.timeout));
            }
        }
    }

    fn stop(&self, child: &mut Child) {
        let pid = Pid::from_child(child);
        let send = if self.own_group { kill_process_group } else { kill_process };
        let _ = send(pid, Signal::TERM);
        let asked = Instant::now();
        while asked.elapsed() < GRACE && matches!(child.try_wait(), Ok(None)) {
            thread::sleep(TICK);
        }
        let _ =
            if self.own_group { send(pid, Signal::KILL).map_err(Into::into) } else { child.kill() };
        let _ = child.wait();
    }
}

struct Stream {
    pipe: Option<File>,
    bytes: Vec<u8>,
}

/// Waits up to a tick for output or the end of it, and says whether either came.
fn read_some(streams: &mut [Stream; 2]) -> io::Result<bool> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut polled: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    match poll(&mut polled, Timespec::try_from(TICK).ok().as_ref()).map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
        result => result?,
    };
    let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
    let mut buffer = [0; 32 * 1024];
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    for (stream, _) in open.zip(&ready).filter(|(_, ready)| **ready) {
        match stream.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut buffer))? {
            0 => stream.pipe = None,
            count => stream.bytes.extend_from_slice(&buffer[..count]),
        }
    }
    Ok(ready.contains(&true))
}
