//! Agents' terminals. Each start has a tmux server of its own, so that no agent inherits another's
//! variables, and the user's own sessions and settings stay apart from them all.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::names::AgentId;

use crate::sys::files::list;
use crate::sys::process::Process;
use crate::sys::programs::own_program;
use crate::sys::{remove, screen};

/// tmux would act on a `#` or a last `;` in a word, so the paths travel as variables.
const RUN: &str = r#"exec "$HIVEFORM_PROGRAM" -C "$HIVEFORM_PATH" run-agent "$HIVEFORM_AGENT""#;
const KEEP_LOG: &str = r#"exec "$HIVEFORM_PROGRAM" keep-log "$HIVEFORM_LOG""#;
const PREFIX: &str = "terminal-";

/// The variables that are meant for the server, and not for the agent. With `TMUX`, a tmux that the
/// agent runs would look for this server.
pub const OWN_VARIABLES: [&str; 5] =
    ["HIVEFORM_PROGRAM", "HIVEFORM_AGENT", "HIVEFORM_LOG", "TMUX", "TMUX_PANE"];

/// A tmux command for one server. A socket's path is limited to about 100 bytes, so it is given
/// relative to `folder`.
fn tmux(folder: &Path, socket: &OsStr) -> Process {
    Process::new("tmux", folder)
        .without_env(&["TMUX", "TMUX_PANE"])
        .args(["-u", "-f", "/dev/null", "-S"])
        .arg(socket)
}

fn sockets(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_socket = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
    };
    Ok(list(folder)?.into_iter().filter(is_socket).collect())
}

/// Runs `hiveform run-agent` in the worktree, and copies its output to `log`.
pub fn open(folder: &Path, worktree: &Path, agent: &AgentId, log: &Path) -> Result<()> {
    sockets(folder)?.iter().try_for_each(|old| remove::file(old))?;
    // The last start's server may still be on its way out.
    let socket = format!("./{PREFIX}{}", Timestamp::now().as_millisecond());
    let tmux =
        tmux(folder, socket.as_ref()).knowing_secrets().env("HIVEFORM_PROGRAM", own_program(None)?);
    (tmux
        .env("HIVEFORM_PATH", worktree)
        .env("HIVEFORM_AGENT", agent.as_str())
        .env("HIVEFORM_LOG", log))
    .args([
        "new-session",
        "-d",
        "-s",
        "agent",
        "-x",
        &screen::COLUMNS.to_string(),
        "-y",
        "50",
        "/bin/sh",
        "-c",
        RUN,
    ])
    .args([";", "pipe-pane", KEEP_LOG])
    .args([";", "set", "-g", "status-right", " Ctrl-b d leaves it running "])
    .stdout()
    .map(drop)
}

/// The command that opens the terminal, if there is one.
pub fn attach(folder: &Path) -> Result<Option<Process>> {
    let Some(name) =
        sockets(folder)?.iter().max().and_then(|it| Some(Path::new(".").join(it.file_name()?)))
    else {
        return Ok(None);
    };
    let is_open = tmux(folder, name.as_ref()).arg("has-session").output()?.status.success();
    Ok(is_open.then(|| tmux(folder, name.as_ref()).arg("attach-session")))
}
