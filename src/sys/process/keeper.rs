//! Keepers: a second hiveform process that runs one command and enforces its timeout.
//!
//! If hiveform is killed, the keeper lets the command run to its end or its deadline. Each keeper
//! holds the lock of a file in a folder, so that the next hiveform can wait for it there.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use jiff::Timestamp;
use rustix::process::setsid;
use serde::{Deserialize, Serialize};

use super::log::Log;
use super::{GRACE, Mark, Output, Process, TICK, TimedOut};
use crate::sys::files::{create_private_folder, if_found, list};
use crate::sys::interrupt::{catch_interrupts, interrupted};
use crate::sys::lineage::{self, Birth};
use crate::sys::remove;
use crate::sys::signal::{self, Signal};

/// The hidden subcommands by which hiveform calls itself.
const KEEP: &str = "keep-command";
const KEEP_LOG: &str = "keep-log";
/// Variables that carry the keeper's orders, and the credentials that it must mask.
const ORDERS: &str = "HIVEFORM_KEEPER_ORDERS";
pub(super) const SECRETS: &str = "HIVEFORM_KEEPER_SECRET";
const LONGEST_OUTPUT: ByteSize = ByteSize::mib(64);

/// A folder with a file for each command that is running under a keeper.
#[derive(Debug, Clone)]
pub struct Keepers(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Orders {
    timeout: Duration,
    log: Option<PathBuf>,
    /// Set if all that the command starts is to end with it.
    mark: Option<Mark>,
}

/// What a keeper notes in its file, in case that it is killed too.
#[derive(Serialize, Deserialize)]
struct Started {
    pid: u32,
    birth: Option<Birth>,
    deadline: Timestamp,
    mark: Option<Mark>,
}

/// What a keeper prints on stderr. Its stdout is the command's.
#[derive(Serialize, Deserialize)]
enum Report {
    Exited { status: i32, stderr: String },
    TimedOut,
    NotStarted { errno: i32 },
    Failed(String),
}

impl Keepers {
    /// Whether a command still runs.
    pub fn are_busy(&self) -> Result<bool> {
        list(&self.0)?.iter().try_fold(false, |busy, file| Ok(is_running(file)? || busy))
    }

    /// Waits until no command runs, and calls `on_wait` first if one does.
    pub fn wait(&self, on_wait: impl FnOnce()) -> Result<()> {
        if self.are_busy()? {
            on_wait();
        }
        while self.are_busy()? {
            ensure!(!interrupted(), "interrupted");
            thread::sleep(TICK);
        }
        Ok(())
    }

    pub(super) fn run(&self, process: &Process, log: Option<&Path>) -> Result<Output> {
        let cannot_note = || format!("cannot write in {}", self.0.display());
        create_private_folder(&self.0)?;
        let file = tempfile::NamedTempFile::new_in(&self.0).with_context(cannot_note)?;
        file.as_file().lock().with_context(cannot_note)?;

        let Process { command, timeout, mark, .. } = process;
        let orders = Orders { timeout: *timeout, log: log.map(Path::to_owned), mark: mark.clone() };
        let mut keeper = own_process(KEEP, command.get_current_dir().unwrap_or(Path::new(".")))?;
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => keeper.command.env(name, value),
                None => keeper.command.env_remove(name),
            };
        }
        keeper.command.stdin(file.as_file().try_clone()?);
        keeper.grace = 2 * GRACE;
        let keeper = (keeper.env(ORDERS, serde_json::to_string(&orders)?))
            .arg(command.get_program())
            .args(command.get_args())
            .timeout(timeout.saturating_add(4 * GRACE));

        let name = || format!("`{}`", process.program());
        let output = keeper.output().map_err(|error| anyhow!("{}", error.root_cause()));
        let Output { status, stdout, stderr } = output.with_context(name)?;
        let Ok(report) = serde_json::from_slice(&stderr) else {
            let file = file.into_temp_path();
            while is_running(&file)? && !interrupted() {
                thread::sleep(TICK);
            }
            // After an interrupt the command may run on, so its file stays.
            file.keep()?;
            bail!("{}: the process that ran it ended early ({status})", name());
        };
        match report {
            Report::Exited { status, stderr } => {
                Ok(Output { status: ExitStatus::from_raw(status), stdout, stderr: stderr.into() })
            }
            Report::TimedOut => Err(anyhow!(TimedOut(*timeout)).context(name())),
            Report::NotStarted { errno } => {
                Err(io::Error::from_raw_os_error(errno)).context(process.cannot_run())
            }
            Report::Failed(cause) => Err(anyhow!(cause)),
        }
    }
}

/// Whether the command of this file still runs. One that has outlived its keeper and its deadline is
/// killed, and what it left is ended if its keeper would have done that.
fn is_running(path: &Path) -> Result<bool> {
    let Some(mut file) = if_found(File::open(path))? else { return Ok(false) };
    let is_locked = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    match serde_json::from_str::<Started>(&text) {
        Ok(command) if command.birth.is_some() && lineage::birth(command.pid) == command.birth => {
            if Timestamp::now() > command.deadline {
                signal::send(command.pid, Signal::KILL)?;
            }
            Ok(true)
        }
        // The command holds the lock too, so a locked file means that it runs, even before the
        // keeper has written to the file.
        Err(_) if is_locked => Ok(true),
        Ok(Started { mark: Some(mark), .. }) => {
            mark.end(GRACE)?;
            remove::file(path).map(|()| false)
        }
        _ => remove::file(path).map(|()| false),
    }
}

/// A call of hiveform itself. It stays in this process group, because a group's leader could not
/// leave the terminal's session with `setsid`.
fn own_process(subcommand: &str, folder: &Path) -> Result<Process> {
    let own = Process::new(env::current_exe()?, folder).in_foreground();
    Ok(own.arg(subcommand).knowing_secrets())
}

/// Starts a process that copies `output` to the log until the last writer has closed it.
pub(super) fn keep_log(output: impl Into<std::process::Stdio>, log: &Path) -> Result<()> {
    let mut copier = own_process(KEEP_LOG, Path::new("/"))?.arg(log);
    copier.command.stdin(output).stdout(std::process::Stdio::null());
    copier.command.stderr(std::process::Stdio::null());
    let mut copier = copier.spawn()?;
    thread::spawn(move || copier.wait());
    Ok(())
}

/// Does a keeper's work if `arguments` ask for that, and says whether they did.
pub fn serve(arguments: &[OsString]) -> bool {
    let Some((subcommand, rest)) = arguments.split_first() else { return false };
    match rest {
        [program, args @ ..] if subcommand == KEEP => {
            let report = keep(program, args).unwrap_or_else(|error| {
                match error.downcast_ref().and_then(io::Error::raw_os_error) {
                    _ if error.is::<TimedOut>() => Report::TimedOut,
                    Some(errno) => Report::NotStarted { errno },
                    None => Report::Failed(format!("{error:#}")),
                }
            });
            let _ = serde_json::to_writer(io::stderr(), &report);
        }
        [log] if subcommand == KEEP_LOG => _ = copy_to_log(Path::new(log)),
        _ => return false,
    }
    true
}

fn keep(program: &OsString, args: &[OsString]) -> Result<Report> {
    // With no terminal, a command that asks for a password fails at once instead of hanging.
    let _ = setsid();
    catch_interrupts()?;
    let Orders { timeout, log, mark } = serde_json::from_str(&env::var(ORDERS)?)?;
    let command = Process::new(program, Path::new(".")).args(args).timeout(timeout);
    let mut command = command.without_env(&[ORDERS, SECRETS]).env("GIT_TERMINAL_PROMPT", "0");
    command.command.stdin(std::process::Stdio::inherit());
    command.mark = mark.clone();
    let command = match &log {
        Some(log) => command.started_into(log)?,
        None => command.output_limit(LONGEST_OUTPUT).started(),
    };

    if let Some(Ok(child)) = &command.started {
        let deadline = Timestamp::now().saturating_add(timeout.saturating_add(GRACE))?;
        let started =
            Started { pid: child.id(), birth: lineage::birth(child.id()), deadline, mark };
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let _ = file.write_all(&serde_json::to_vec(&started)?);
    }
    let output = command.run()?;
    let _ = io::stdout().write_all(&output.stdout).and_then(|()| io::stdout().flush());
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(Report::Exited { status: output.status.into_raw(), stderr })
}

fn copy_to_log(path: &Path) -> Result<()> {
    let _ = setsid();
    let pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut streams = [super::Stream::logged(pipe, Log::resume(path)?)];
    while streams[0].pipe.is_some() {
        if !super::read_some(&mut streams, Duration::from_secs(1))? {
            streams[0].log.iter_mut().for_each(Log::flush);
        }
    }
    Ok(())
}
