//! The first page of `--help`, which groups the commands by who uses them.

use clap::{Command, Subcommand};

use super::commands::mesh::Verb;
use super::render::column_width;
use super::terminal::BOLD;

const FOR_PROGRAMS: [&str; 4] = ["supervise", "ingest", "wake-watch", "hook"];

pub fn grouped(cli: Command) -> Command {
    let commands: Vec<_> = cli.get_subcommands().filter(|it| !it.is_hide_set()).collect();
    let width = column_width(commands.iter().map(|command| command.get_name()));
    let headings = ["For people", "For agents", "For timers and agent hosts"];
    let mut groups = headings.map(|heading| (heading, String::new()));
    for command in commands {
        let (name, about) = (command.get_name(), command.get_about().cloned().unwrap_or_default());
        let group =
            if FOR_PROGRAMS.contains(&name) { 2 } else { Verb::has_subcommand(name).into() };
        groups[group].1 += &format!("  {BOLD}{name:width$}{BOLD:#}  {about}\n");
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
