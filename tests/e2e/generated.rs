//! Files that the binary generates and the repository keeps. `UPDATE=1` rewrites them.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::rig::Rig;

#[track_caller]
fn assert_fresh(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if env::var_os("UPDATE").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "{file} is stale; run the tests with UPDATE=1"
    );
}

/// The written part of a page whose remainder is generated.
fn preamble(file: &str) -> String {
    const MARKER: &str = "<!-- Generated from here on; the tests rewrite it under UPDATE=1. -->\n";
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
    page.split_once(MARKER).unwrap().0.to_owned() + MARKER
}

#[test]
fn schemas_are_fresh() {
    let rig = Rig::new();
    for name in ["manifest", "plan", "drift", "status", "report"] {
        assert_fresh(
            &format!("schemas/{name}.json"),
            &rig.hiveform(&["schema", name]).exits(0).stdout,
        );
    }
}

#[test]
fn the_picture_of_status_is_fresh() {
    let crew = crate::steering::morning();
    let status = crew.run(crew.hiveform_command(&["status"]).env("CLICOLOR_FORCE", "1")).exits(0);
    let screen = format!("$ hiveform status\n{}", with_fixed_ages(status.stdout.trim_end()));
    // The usual colours, and dimmed text, are too dark to read on black.
    let mut palette = anstyle_svg::WIN10_CONSOLE;
    palette.0.copy_within(9..16, 1);
    let picture = anstyle_svg::Term::new().palette(palette).render_svg(&screen);
    assert_fresh("docs/status.svg", &picture.replace("opacity: 0.4", "opacity: 0.65"));
}

/// The column `FOR` depends on the clock, and so does its width. This makes each age `5m`.
fn with_fixed_ages(screen: &str) -> String {
    let plain = |text: &str| anstream::adapter::strip_str(text).to_string();
    let mut lines = Vec::from_iter(screen.lines().map(String::from));
    let top = lines.iter().position(|line| plain(line).starts_with("BRANCH")).unwrap();
    let columns = ["FOR", "AGENT"].map(|heading| plain(&lines[top]).find(heading).unwrap());
    let dim = anstyle::Style::new().dimmed();
    for line in lines[top..].iter_mut().take_while(|line| !line.is_empty()) {
        let [start, end] =
            columns.map(|column| (0..).find(|at| plain(&line[..*at]).len() == column).unwrap());
        let cell = plain(&line[start..end]);
        let text = if cell.starts_with(char::is_numeric) { "5m" } else { cell.trim() };
        line.replace_range(start..end, &format!("{dim}{text:5}{dim:#}"));
    }
    lines.join("\n")
}

/// The words of every command that people see, from the completions, which name them all.
pub fn commands(rig: &Rig) -> Vec<Vec<String>> {
    let script = rig.hiveform(&["completions", "elvish"]).exits(0).stdout;
    let all = script
        .lines()
        .filter_map(|line| line.trim().strip_prefix("&'hiveform")?.strip_suffix("'= {"));
    let shown = all.filter(|command| {
        !command.contains(";help") && ![";run-unit", ";run-agent", ";branches"].contains(command)
    });
    shown.map(|command| command.split(';').skip(1).map(String::from).collect()).collect()
}

#[test]
fn the_command_reference_is_fresh() {
    let rig = Rig::new();
    let mut page = preamble("docs/reference/commands.md");
    let all = commands(&rig);
    let overview = rig.hiveform(&["--help"]).exits(0).stdout;
    for group in overview.split("\n\n").skip(2).filter(|it| !it.starts_with("Options:")) {
        let (title, rows) = group.split_once(":\n").unwrap();
        page += &format!("\n## {title}\n");
        for name in rows.lines().filter_map(|row| row.split_whitespace().next()) {
            for words in all.iter().filter(|words| words.first().is_some_and(|it| it == name)) {
                let words = Vec::from_iter(words.iter().map(String::as_str).chain(["--help"]));
                let help = rig.hiveform(&words).exits(0).stdout;
                page += &describe_command(&help, title == "For agents");
            }
        }
    }
    assert_fresh("docs/reference/commands.md", &page);
}

/// Its usage, its purpose and its arguments. A brief entry only names the flags.
fn describe_command(help: &str, is_brief: bool) -> String {
    let own = help.split("\nGlobal options:").next().unwrap();
    let (purpose, rest) = own.split_once("\n\nUsage: ").unwrap();
    let (usage, rest) = rest.split_once('\n').unwrap();
    let usage = usage.replace(" [OPTIONS]", "");
    if rest.contains("Commands:") {
        return String::new();
    }
    let in_preamble = ["-h, --help", "branch, or its id", "branches; `*`"];
    let is_own =
        |line: &&str| line.starts_with(' ') && !in_preamble.iter().any(|it| line.contains(it));
    let lines = Vec::from_iter(rest.lines().filter(is_own).map(str::trim_end));
    if is_brief {
        let flags = lines.iter().filter_map(|line| {
            let flag = line.trim().split("  ").next()?.rsplit(", ").next()?;
            let is_further = flag.starts_with("--") && flag != "--json" && !usage.contains(flag);
            is_further.then(|| format!(" [{}]", flag.split(' ').next().unwrap()))
        });
        return format!("\n`{usage}{}`\\\n{purpose}.\n", String::from_iter(flags));
    }
    let block = if lines.is_empty() {
        String::new()
    } else {
        format!("\n```text\n{}\n```\n", lines.join("\n"))
    };
    format!("\n`{usage}`\\\n{purpose}.\n{block}")
}

#[test]
fn help_names_the_agents_json_flag() {
    let rig = Rig::new();
    rig.hiveform(&["help", "roster"]).exits(0).says("--json");
    rig.hiveform(&["help", "inbox", "count"]).exits(0).says("--json");
}

#[test]
fn the_manifest_reference_is_fresh() {
    let schema = Rig::new().hiveform(&["schema", "manifest"]).exits(0).json();
    let mut page = preamble("docs/reference/manifest.md");
    for (name, table) in
        schema["properties"].as_object().unwrap().iter().filter(|(name, _)| *name != "version")
    {
        describe_table(&schema, name, table, &mut page);
    }
    assert_fresh("docs/reference/manifest.md", &page);
}

/// The definition behind a reference, or behind an optional one.
fn resolve<'a>(schema: &'a Value, node: &'a Value) -> &'a Value {
    let inner = [&node["allOf"][0], &node["anyOf"][0], node]
        .into_iter()
        .find_map(|node| node["$ref"].as_str());
    inner.map_or(node, |reference| schema.pointer(&reference[1..]).unwrap())
}

fn about(node: &Value) -> String {
    node["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn describe_table(schema: &Value, name: &str, node: &Value, page: &mut String) {
    let table = resolve(schema, node);
    let intro = [about(table), about(node)].into_iter().filter(|text| !text.is_empty());
    let mut intro: Vec<_> = intro.collect();
    intro.dedup();
    let keys = table["properties"].as_object().cloned().unwrap_or_default();
    let (tables, keys): (Vec<_>, Vec<_>) =
        keys.iter().partition(|(_, key)| resolve(schema, key)["properties"].is_object());
    if name == "defaults" {
        return *page +=
            &format!("\n## [defaults]\n\n{} The keys are those of a workspace.\n", about(node));
    }
    if !keys.is_empty() {
        *page += &format!("\n## [{name}]\n\n{}\n\n| Key | Meaning |\n|---|---|\n", intro.join(" "));
    }
    for (key, node) in keys {
        let choices = resolve(schema, node)["oneOf"].as_array().into_iter().flatten();
        let choices: String =
            choices.map(|choice| format!("<br>`{}`: {}", choice["const"], about(choice))).collect();
        let is_known = !choices.is_empty() && page.contains(&choices);
        let choices = if is_known { " Its values are as above.".into() } else { choices };
        let default = Some(&node["default"])
            .filter(|value| !value.is_null() && !["[]", "{}"].contains(&&*value.to_string()));
        let default = default.map(|value| format!(" Default: `{value}`.")).unwrap_or_default();
        *page += &format!(
            "| `{key}` | {} |\n",
            format!("{}{default}{choices}", about(node)).replace('|', "\\|")
        );
    }
    for (key, node) in tables {
        describe_table(schema, &format!("{name}.{key}"), node, page);
    }
    let each = &table["additionalProperties"];
    if resolve(schema, each)["properties"].is_object() {
        describe_table(schema, &format!("{name}.NAME"), each, page);
    }
}
