//! The only module that starts processes. Each has a timeout and is stopped with its children.
#![allow(clippy::disallowed_types)]

mod family;
pub mod keeper;
mod log;
mod owned;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use bytesize::ByteSize;
use jiff::SignedDuration;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

pub use family::{Census, Family, Mark, end_with_descendants};
pub use keeper::Keepers;
pub use log::Log;
pub use owned::{Owned, Signals, Source, Streams};

use super::interrupt::interrupted;
use super::redact::redact;

/// How often a wait looks at the clock and for Ctrl-C.
const TICK: Duration = Duration::from_millis(20);
/// How long a stopped process has to clean up, such as git's lock files.
const GRACE: Duration = Duration::from_secs(2);

/// This many reads empty a pipe. Any output after that comes from a daemon that the command left
/// running.
const READS_AFTER_EXIT: usize = 64;

/// A command that is about to run.
pub struct Process {
    command: Command,
    timeout: Duration,
    input: Option<Vec<u8>>,
    output_limit: Option<ByteSize>,
    own_group: bool,
    grace: Duration,
    keepers: Option<Keepers>,
    /// Set if its keeper is to end all that it started.
    mark: Option<Mark>,
    /// Set in that keeper.
    family: Option<Family>,
    /// The pipe that both of its streams go to, and the log that this is copied to.
    log: Option<(Stream, PathBuf)>,
    explain: fn(Error) -> Error,
    started: Option<Result<Child>>,
}

/// The exit status and the output of a process.
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// Private, so that it is only ever read through [`Self::said`].
    stderr: Vec<u8>,
}

impl Output {
    /// Its stderr without credentials, for an error message.
    pub fn said(&self) -> String {
        redact(String::from_utf8_lossy(&self.stderr).trim())
    }
}

/// The error for a process that was stopped at its timeout.
#[derive(Debug)]
pub struct TimedOut(Duration);

impl std::fmt::Display for TimedOut {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "timed out after {:#}", SignedDuration::try_from(self.0).unwrap_or_default())
    }
}

impl Process {
    /// A command that runs in `folder`, with no input and a timeout of two minutes.
    pub fn new(program: impl AsRef<OsStr>, folder: &Path) -> Self {
        let mut command = Command::new(program);
        command.current_dir(folder).stdin(Stdio::null());
        Self {
            command,
            timeout: Duration::from_secs(120),
            input: None,
            output_limit: None,
            own_group: true,
            grace: GRACE,
            keepers: None,
            mark: None,
            family: None,
            log: None,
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

    pub fn envs(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.command.envs(variables);
        self
    }

    /// For a process that will start `keep-log`, which masks these.
    pub fn knowing_secrets(self) -> Self {
        self.env(keeper::SECRETS, crate::sys::redact::known_secrets())
    }

    pub fn forgetting_secrets(self) -> Self {
        self.without_env(&[keeper::SECRETS])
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

    /// Runs it under a keeper, so that it has no terminal, and keeps its timeout if hiveform dies.
    pub fn kept_by(self, keepers: &Keepers) -> Self {
        Self { keepers: Some(keepers.clone()), ..self }
    }

    /// When it ends, its keeper ends all that it started, in whatever session.
    pub fn leaving_nothing(self) -> Self {
        Self { mark: Some(Mark::new()), ..self }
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

    fn started_into(mut self, log: &Path) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let stream = Stream::logged(OwnedFd::from(reader).into(), Log::create(log)?);
        self.command.stdout(writer.try_clone()?).stderr(writer);
        let started = Some(self.spawn());
        // The pipe ends only once this process has closed its copies too.
        self.command.stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { started, log: Some((stream, log.to_owned())), ..self })
    }

    /// Runs it and collects both streams, whatever its exit status.
    pub fn output(mut self) -> Result<Output> {
        if let Some(keepers) = &self.keepers {
            return keepers.run(&self, None);
        }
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
        let program = self.program();
        let explain = self.explain;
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

    /// Runs it under a keeper, with both streams in a new `log`.
    pub fn logged(self, keepers: &Keepers, log: &Path) -> Result<ExitStatus> {
        // A log that cannot be written is no fault of the command's.
        Log::create(log).map_err(|error| anyhow!("{error:#}"))?;
        Ok(keepers.run(&self, Some(log))?.status)
    }

    /// Lets it read hiveform's own input.
    pub fn with_terminal(mut self) -> Self {
        self.command.stdin(Stdio::inherit());
        self
    }

    /// Hands on each line of both streams as it comes. It has no timeout, and Ctrl-C reaches it.
    pub fn each_line(mut self, mut take: impl FnMut(&str)) -> Result<ExitStatus> {
        anyhow::ensure!(!interrupted(), "interrupted");
        let (reader, writer) = io::pipe()?;
        let child = self.command.stdout(writer.try_clone()?).stderr(writer).spawn();
        let mut child = child.with_context(|| self.cannot_run())?;
        drop(self);
        for line in io::BufRead::split(io::BufReader::new(reader), b'\n') {
            take(String::from_utf8_lossy(&line?).trim_end_matches('\r'));
        }
        Ok(child.wait()?)
    }

    /// For a unit's own command: it shares hiveform's streams and process group, and has no timeout.
    pub fn wait_for_ever(mut self) -> Result<ExitStatus> {
        self.command.status().with_context(|| self.cannot_run())
    }

    /// For an agent's owner, which outlives hiveform. It stays in this process group, because a
    /// group's leader could not leave the terminal's session with `setsid`.
    pub fn detach(self) -> Result<()> {
        let mut child = self.in_foreground().silent()?;
        thread::spawn(move || child.wait());
        Ok(())
    }

    /// For a helper that the caller ends: it has no streams and no timeout.
    pub fn silent(mut self) -> Result<Child> {
        self.command.stdout(Stdio::null()).stderr(Stdio::null());
        self.spawn()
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
        if let Some(mark) = self.mark.take() {
            let (family, child) = Family::start(self, mark)?;
            self.family = Some(family);
            return Ok(child);
        }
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
        let (logged, log) = self.log.take().unzip();
        let mut streams = [
            logged.unwrap_or_else(|| Stream::in_memory(child.stdout.take())),
            Stream::in_memory(child.stderr.take()),
        ];
        let input = self.input.take();
        let status = thread::scope(|scope| {
            if let (Some(mut stdin), Some(input)) = (child.stdin.take(), &input) {
                // A program that stops reading says why through its exit status.
                scope.spawn(move || stdin.write_all(input));
            }
            self.collect(&mut child, &mut streams).inspect_err(|_| self.stop(&mut child))
        })
        .with_context(|| format!("`{}`", self.program()))?;

        let still_open = streams[0].pipe.take();
        let [stdout, stderr] = streams.map(|stream| stream.bytes);
        // A daemon that the command started would die if nobody read its pipe, so a process is left
        // to copy it to the log.
        if let (Some(pipe), Some(log)) = (still_open, log) {
            keeper::keep_log(pipe, &log)?;
        }
        Ok(Output { status, stdout, stderr })
    }

    fn collect(&mut self, child: &mut Child, streams: &mut [Stream; 2]) -> Result<ExitStatus> {
        let started = Instant::now();
        let mut pause = Duration::from_micros(20);
        let mut reads_after_exit = 0;
        loop {
            let open = streams.iter().any(|stream| stream.pipe.is_some());
            let is_quiet = !(open && read_some(streams, TICK)?);
            if let Some(status) = self.exit_of(child)? {
                // Quiet after the exit means that only a daemon it started still holds the pipes.
                if !open || is_quiet && reads_after_exit > 0 || reads_after_exit > READS_AFTER_EXIT
                {
                    return Ok(status);
                }
                reads_after_exit += 1;
            } else if !open {
                thread::sleep(pause);
                pause = TICK.min(pause + pause / 4);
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

    /// How the child ended, if it has. Its family, if it has one, ends with it.
    fn exit_of(&mut self, child: &mut Child) -> Result<Option<ExitStatus>> {
        let Some(family) = &mut self.family else { return Ok(child.try_wait()?) };
        let status = family.ended();
        if status.is_some() {
            family.end(self.grace)?;
        }
        Ok(status)
    }

    fn stop(&mut self, child: &mut Child) {
        if let Some(family) = &mut self.family {
            let _ = family.end(self.grace);
            return;
        }
        let pid = Pid::from_child(child);
        let send = if self.own_group { kill_process_group } else { kill_process };
        let _ = send(pid, Signal::TERM);
        let asked = Instant::now();
        // A shell ends at once, while the git that it ran is still cleaning up.
        let group_runs = || self.own_group && test_kill_process_group(pid).is_ok();
        while asked.elapsed() < self.grace && (matches!(child.try_wait(), Ok(None)) || group_runs())
        {
            thread::sleep(TICK);
        }
        let _ =
            if self.own_group { send(pid, Signal::KILL).map_err(Into::into) } else { child.kill() };
        let _ = child.wait();
    }
}

/// One of a process's outputs. It goes to the log if there is one, and else to `bytes`.
struct Stream {
    pipe: Option<File>,
    bytes: Vec<u8>,
    log: Option<Log>,
}

impl Stream {
    fn in_memory(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self { pipe: pipe.map(|pipe| pipe.into().into()), bytes: Vec::new(), log: None }
    }

    fn logged(pipe: File, log: Log) -> Self {
        Self { pipe: Some(pipe), bytes: Vec::new(), log: Some(log) }
    }

    fn add(&mut self, bytes: &[u8]) {
        match &mut self.log {
            Some(log) => log.add(bytes),
            None => self.bytes.extend_from_slice(bytes),
        }
    }
}

/// Waits for output or the end of it, and says whether either came.
fn read_some(streams: &mut [Stream], patience: Duration) -> io::Result<bool> {
    let pipes = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut polled: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    match poll(&mut polled, Timespec::try_from(patience).ok().as_ref()).map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
        result => result?,
    };
    let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
    let mut buffer = [0; 32 * 1024];
    let open = streams.iter_mut().filter(|stream| stream.pipe.is_some());
    for (stream, is_ready) in open.zip(&ready) {
        let pipe = stream.pipe.as_mut().filter(|_| *is_ready);
        match pipe.map(|pipe| pipe.read(&mut buffer)).transpose()? {
            Some(0) => stream.pipe = None,
            count => stream.add(&buffer[..count.unwrap_or(0)]),
        }
    }
    Ok(ready.contains(&true))
}
