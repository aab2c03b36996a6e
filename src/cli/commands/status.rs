//! `status`, and the commands that look at one workspace: `diff`, `logs`, `attach` and `path`.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use reconcilers::report::table::{Rows, Status};
use reconcilers::text::{inert, quoted};

use super::named::Named;
use crate::adapters::site::Site;
use crate::cli::terminal::{self, BOLD, Sketch, paint};
use crate::cli::{Exit, Global, render, suggest};
use crate::engine::observe;
use crate::engine::status::{self, Look};

#[derive(Args)]
pub struct Arguments {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    /// Also list older finished tasks, and archived workspaces that are not declared
    #[arg(long)]
    all: bool,
    /// Print one line, for a prompt or a status bar
    #[arg(long, conflicts_with_all = ["json", "all"])]
    brief: bool,
}

pub fn run(global: &Global, &Arguments { json, all, brief }: &Arguments) -> Result<Exit> {
    let wanted = match (all, brief) {
        (true, _) => Rows::All,
        (_, true) => Rows::Brief,
        _ => Rows::Usual,
    };
    let site = Site::here()?;
    let mut look = Look::open(&site, global.manifest.as_deref())?;
    if json {
        return terminal::print_json(&look.status(wanted)).map(|()| Exit::Done);
    }
    if brief {
        terminal::print_data(&(render::status::brief(&look.status(wanted)) + "\n"));
        return Ok(Exit::Done);
    }
    let folded = |status: Status| if all { status } else { status.folded(Timestamp::now()) };
    let sketch = Sketch::draw(|| render::status::status(&folded(look.sketch(wanted))));
    let status = folded(look.status(wanted));
    drop(sketch);
    terminal::print(&render::status::status(&status));
    if !status.to_apply.is_empty() {
        suggest("To see what waits for `apply`", &global.command("plan"));
    } else if !status.undeclared.is_empty() {
        suggest("To declare one", &global.command("adopt BRANCH"));
    }
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    workspace: Named,
    /// Arguments for `git diff`, such as --stat or a path
    #[arg(last = true, value_name = "ARGUMENT")]
    arguments: Vec<String>,
}

pub fn diff(global: &Global, Diff { workspace, arguments }: &Diff) -> Result<Exit> {
    let site = Site::here()?;
    let (branch, path) = workspace.task(global, &site)?;
    if path.is_some_and(|it| observe::uncommitted(&site, &it).is_ok_and(|work| !work.is_empty())) {
        terminal::remark("It also has uncommitted work, which this leaves out.\n");
    }
    let ended = status::diff(&site, global.manifest.as_deref(), &branch, |diff, remarks| {
        remarks.iter().for_each(|remark| terminal::remark(&format!("{}\n", inert(remark))));
        diff.args(arguments).with_terminal().wait_for_ever()
    })?;
    // git is killed when its pager or reader closes the pipe, which is not a failure.
    Ok(if ended.code().is_some_and(|code| code != 0 && code != 141) {
        Exit::Failed
    } else {
        Exit::Done
    })
}

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    workspace: Named,
    /// How many lines of each log to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    lines: usize,
}

pub fn logs(global: &Global, Logs { workspace, lines }: &Logs) -> Result<Exit> {
    let site = Site::here()?;
    let (branch, path) = workspace.task(global, &site)?;
    let logs = status::logs(&site, &branch, *lines)?;
    if path.is_none() {
        suggest(
            "It has no worktree. For its record",
            &global.command(&format!("explain {}", quoted(&branch))),
        );
    }
    if logs.is_empty() {
        terminal::remark("Nothing has printed anything for it yet.\n");
    }
    for (file, lines) in logs {
        terminal::print(&format!(
            "{}\n{}\n\n",
            paint(BOLD, format!("==> {}", file.display())),
            inert(lines.join("\n"))
        ));
    }
    Ok(Exit::Done)
}

pub fn attach(global: &Global, workspace: &Named) -> Result<Exit> {
    let site = Site::here()?;
    Err(status::attach(&site, &workspace.open(global, &site)?.branch)?.replace_self())
}

pub fn path(global: &Global, workspace: &Named) -> Result<Exit> {
    terminal::print_data(&format!(
        "{}\n",
        workspace.find(global, &Site::here()?)?.worktree.path.display()
    ));
    Ok(Exit::Done)
}

/// For a shell's completion.
pub fn branches() -> Result<Exit> {
    let children = Site::here()?.project.repository()?.children;
    terminal::print_data(&String::from_iter(
        children.iter().filter_map(|it| Some(format!("{}\n", it.branch.as_ref()?))),
    ));
    Ok(Exit::Done)
}
