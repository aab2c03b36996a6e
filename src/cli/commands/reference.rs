//! `skill`, `schema`, `completions` and `man`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Command, CommandFactory, Subcommand, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use reconcilers::manifest::Manifest;
use schemars::generate::SchemaSettings;

use super::mesh;
use crate::cli::{Cli, Exit, suggest, terminal};
use crate::engine::drift::Report;
use crate::engine::plan_file::PlanFile;
use crate::engine::report::TaskReport;

pub fn skill() -> Result<Exit> {
    terminal::print_data(include_str!("skill.md"));
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct SchemaArguments {
    /// The format to describe
    name: SchemaName,
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaName {
    Manifest,
    Plan,
    Drift,
    Status,
    Report,
}

pub fn schema(arguments: &SchemaArguments) -> Result<Exit> {
    // The newest draft that TOML editors read.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match arguments.name {
        SchemaName::Manifest => generator.into_root_schema_for::<Manifest>(),
        SchemaName::Plan => generator.into_root_schema_for::<PlanFile>(),
        SchemaName::Status => {
            generator.into_root_schema_for::<reconcilers::report::table::Status>()
        }
        SchemaName::Report => generator.into_root_schema_for::<TaskReport>(),
        SchemaName::Drift => generator.into_root_schema_for::<Report>(),
    };
    terminal::print_json(&schema)?;
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct CompletionsArguments {
    /// The shell to write it for
    shell: Shell,
}

pub fn completions(arguments: &CompletionsArguments) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut all_commands(), "hiveform", &mut script);
    terminal::print_data(&with_branches(arguments.shell, String::from_utf8(script)?));
    Ok(Exit::Done)
}

/// clap's scripts know only fixed words, so these ask `hiveform branches` for a workspace's name.
fn with_branches(shell: Shell, script: String) -> String {
    let names = "amend restart drop revert approve attach diff exec explain logs path recover reject reply start archive unarchive archive-request archive-ignore archive-unignore gate nudge";
    match shell {
        Shell::Bash => {
            script + &format!(include_str!("branches.bash"), names = names.replace(' ', "|"))
        }
        Shell::Fish => {
            let branches = "-f -a '(hiveform branches 2>/dev/null)'";
            format!(
                "{script}complete -c hiveform -n '__fish_seen_subcommand_from {names}' {branches}\ncomplete -c hiveform -l to -l after -l on -r {branches}\n"
            )
        }
        Shell::Zsh => {
            let is_workspace = |line: &str| {
                [
                    "branch, or its id",
                    "a branch will do",
                    "branches; ",
                    "--to=",
                    "--after=",
                    "--on=",
                ]
                .iter()
                .any(|it| line.contains(it))
            };
            let line = |line: &str| {
                if is_workspace(line) {
                    line.replace(
                        ":_default'",
                        ":{compadd -- ${(f)\"$(hiveform branches 2>/dev/null)\"}}'",
                    )
                } else {
                    line.into()
                }
            };
            script.lines().map(|it| line(it) + "\n").collect()
        }
        _ => script,
    }
}

#[derive(Args)]
pub struct ManArguments {
    /// Where to put them, such as ~/.cargo/share/man/man1
    #[arg(id = "pages", value_name = "FOLDER")]
    folder: PathBuf,
}

pub fn man(ManArguments { folder }: &ManArguments) -> Result<Exit> {
    let mut root = all_commands().disable_help_subcommand(true).long_about(OVERVIEW);
    root.build();
    let written = fs::create_dir_all(folder).and_then(|()| write_pages(&root, folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))?;
    terminal::print(&format!(
        "Wrote the man pages to {}.\n",
        reconcilers::text::inert(folder.display())
    ));
    suggest("To read the first", "man hiveform");
    Ok(Exit::Done)
}

const OVERVIEW: &str = "\
A workspace is a git worktree on its own branch, with its own coding agent. hiveform keeps them in \
the state that hiveform.toml declares: `hiveform init` writes that file, `hiveform plan` shows what \
differs from it, and `hiveform apply --confirm` makes those changes.

A command for people exits with 0 when it is done, 1 on an error, and 2 when work remains. One for \
agents exits with 0 when its answer is ok, and else with 2.";

fn write_pages(command: &Command, folder: &Path) -> std::io::Result<()> {
    let source = concat!("hiveform ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).generate_to(folder)?;
    let mut shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    shown.try_for_each(|inner| write_pages(inner, folder))
}

/// The agents' verbs have a parser of their own, which gives each of them `--json`.
pub fn all_commands() -> Command {
    let verbs = mesh::Cli::command();
    let json = verbs.get_arguments().filter(|flag| flag.get_id() == "json");
    let json = Vec::from_iter(json.cloned());
    Cli::command().mut_subcommands(|command| {
        if mesh::Verb::has_subcommand(command.get_name()) { command.args(&json) } else { command }
    })
}
