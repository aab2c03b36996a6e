//! The first page of `--help`, which groups the commands by who uses them.

use clap::{Command, Subcommand};

use super::commands::mesh::Verb;
use super::render::column_width;
use super::terminal::BOLD;

const EVERY_DAY: [&str; 13] = [
    "init", "add", "plan", "apply", "status", "report", "ui", "attach", "logs", "diff", "reply",
    "approve", "clean",
];
const FOR_PROGRAMS: [&str; 3] = ["ingest", "wake-watch", "hook"];

/// Gives the command a help page that lists its subcommands in groups.
pub fn grouped(cli: Command) -> Command {
    let mut commands: Vec<_> = cli.get_subcommands().filter(|it| !it.is_hide_set()).collect();
    commands.sort_by_key(|it| EVERY_DAY.iter().position(|name| *name == it.get_name()));
    let width = column_width(commands.iter().map(|command| command.get_name()));
    let headings = ["Every day", "More for people", "For agents", "For timers and agent hosts"];
    let mut groups = headings.map(|heading| (heading, String::new()));
    for command in commands {
        let name = command.get_name();
        let about = command.get_about().cloned().unwrap_or_default();
        let group = [
            EVERY_DAY.contains(&name),
            false,
            Verb::has_subcommand(name) || name == "verdict",
            FOR_PROGRAMS.contains(&name),
        ];
        groups[group.iter().position(|is_in| *is_in).unwrap_or(1)].1 +=
            &format!("  {BOLD}{name:width$}{BOLD:#}  {about}\n");
    }
    let style = BOLD.underline();
    let groups = groups.iter().filter(|(_, lines)| !lines.is_empty());
    let listing: String =
        groups.map(|(heading, lines)| format!("{style}{heading}:{style:#}\n{lines}\n")).collect();
    cli.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n\
         {listing}{style}Options:{style:#}\n{{options}}"
    ))
}
