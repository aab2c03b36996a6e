//! A table with a row for each command and a column for each size, each ten times the one before.

use std::cell::Cell;
use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::measure::{Ending, Trial, bold_if, median, shown, shown_memory};
use crate::plan::program;
use crate::rig::{Terminal, bash_event, input, turn_event};
use crate::swarm::Swarm;

/// Ten times the input may cost this many times the time.
const MOST_GROWTH: f64 = 12.0;
/// A cell has this many runs at most, and starts none once it has taken `PATIENCE`.
const MOST_RUNS: usize = 9;
const PATIENCE: Duration = Duration::from_millis(500);

pub static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// In `line` and `before`, `{id}` is the last workspace and `{n}` is another number in each run.
/// In `line`, `{}` is what `before` printed.
#[derive(Clone, Copy)]
pub struct Row {
    pub line: &'static str,
    note: &'static str,
    before: &'static str,
    in_child: bool,
    stdin: Stdin,
    ending: Ending,
    says: &'static str,
    once: bool,
    is_script: bool,
}

#[derive(Clone, Copy)]
pub enum Stdin {
    Nothing,
    Terminal,
    Text(&'static str),
    /// The hook's event of this name.
    Event(&'static str),
}

pub const fn row(line: &'static str) -> Row {
    let stdin = Stdin::Nothing;
    let ending = Ending::Exit(0);
    Row {
        line,
        note: "",
        before: "",
        in_child: false,
        stdin,
        ending,
        says: "",
        once: false,
        is_script: false,
    }
}

impl Row {
    pub const fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    /// A shell script that prepares each run, untimed. It may change the manifest for that run.
    pub const fn before(self, before: &'static str) -> Self {
        Self { before, ..self }
    }

    /// It and its `before` run in the worktree of `{id}`.
    pub const fn in_child(self) -> Self {
        Self { in_child: true, ..self }
    }

    pub const fn stdin(self, stdin: Stdin) -> Self {
        Self { stdin, ..self }
    }

    pub const fn exits(self, code: i32) -> Self {
        Self { ending: Ending::Exit(code), ..self }
    }

    pub const fn until(self, words: &'static str) -> Self {
        Self { ending: Ending::Line(words), ..self }
    }

    /// It runs on a terminal until it has drawn `words`, and `keys` then end it.
    pub const fn draws(self, words: &'static str, keys: &'static str) -> Self {
        Self { ending: Ending::Drawn(words, keys), ..self }
    }

    /// What shows that it did the work.
    pub const fn says(self, says: &'static str) -> Self {
        Self { says, ..self }
    }

    /// It leaves nothing for a second run to do.
    pub const fn once(self) -> Self {
        Self { once: true, ..self }
    }

    /// Its line is a shell script, to show what git itself takes. The note is its title.
    pub const fn script(self) -> Self {
        Self { is_script: true, once: true, ..self }
    }

    pub fn event(&self) -> Option<&'static str> {
        if let Stdin::Event(name) = self.stdin { Some(name) } else { None }
    }

    fn title(&self) -> String {
        if self.is_script {
            return self.note.into();
        }
        let words = self.line.split(' ').filter(|word| *word != "{}").chain(self.event());
        let command = words.collect::<Vec<_>>().join(" ").replace("{id}", "ID").replace("{n}", "N");
        let note = if self.note.is_empty() { String::new() } else { format!(", {}", self.note) };
        format!("`{command}`{note}")
    }
}

pub struct Column {
    pub swarm: Swarm,
    pub heading: String,
    /// What each run starts from, less its version.
    pub manifest: String,
    runs: Cell<usize>,
    terminal: Terminal,
}

impl Column {
    pub fn new(heading: String, swarm: Swarm) -> Self {
        let manifest = format!("{}[defaults]\nagent = 'true'\n", swarm.workspace_tables());
        Self { swarm, heading, manifest, runs: Cell::new(0), terminal: Terminal::new() }
    }

    fn prepare(&self, row: &Row) -> Trial {
        let rig = &self.swarm.rig;
        let id = self.swarm.ids.last().unwrap();
        let run = self.runs.replace(self.runs.get() + 1).to_string();
        let filled = |text: &str| text.replace("{id}", id).replace("{n}", &run);
        let folder = if row.in_child { self.swarm.worktree(id) } else { rig.repo.clone() };
        rig.manifest(&self.manifest);
        let mut before = program(rig, "sh", &["-ec", &filled(row.before)]);
        let printed = rig.run(before.current_dir(&folder)).exits(0).stdout;
        let mut command = rig.hiveform_command(&[]);
        command.args(shlex::split(&filled(row.line).replace("{}", &printed)).unwrap());
        if row.is_script {
            command = program(rig, "sh", &["-ec", row.line]);
        }
        command.current_dir(&folder);
        let stdin = match row.stdin {
            Stdin::Nothing => None,
            Stdin::Terminal => Some(self.terminal.device()),
            Stdin::Text(text) => Some(input(filled(text))),
            Stdin::Event("PreToolUse") => {
                Some(input(bash_event(&folder, "hiveform roster | head")))
            }
            Stdin::Event(name) => {
                // Each is a session's first, so that no cap spares it any work.
                let mut event = turn_event(&folder, name);
                event["session_id"] = format!("s{run}").into();
                Some(input(event))
            }
        };
        Trial { command, stdin, ending: row.ending }
    }

    /// The median time, and the peak memory. The first run counts only if it is the only one.
    fn measure(&self, row: &Row) -> (f64, Option<f64>) {
        let started = Instant::now();
        let first = self.prepare(row).weigh();
        assert!(first.said.contains(row.says), "{}: {}", row.title(), first.said);
        let mut times = Vec::new();
        while !row.once
            && times.len() < MOST_RUNS
            && (times.is_empty() || started.elapsed() < PATIENCE)
        {
            times.push(self.prepare(row).time());
        }
        times.extend(row.once.then_some(first.took));
        (median(&mut times), first.megabytes)
    }
}

pub fn print_header(title: &str, columns: &[Column]) {
    let headings: String = columns.iter().map(|it| format!(" {} |", it.heading)).collect();
    println!("\n| {title} |{headings} Growth | Peak memory |");
    println!("|---|{}", "--:|".repeat(columns.len() + 2));
}

/// A row that fails hides no other, and fails the benchmark at its end.
pub fn print_rows(columns: &[Column], rows: &[Row]) {
    let wanted = env::var("ROWS").unwrap_or_default();
    for row in rows.iter().filter(|row| wanted.split('|').any(|it| row.title().contains(it))) {
        let cells = panic::catch_unwind(AssertUnwindSafe(|| cells(columns, row)));
        HAS_FAILED.fetch_or(cells.is_err(), Ordering::Relaxed);
        println!("| {} |{}", row.title(), cells.unwrap_or(" **failed** |".into()));
    }
}

/// The growth is from the last column but one to the last.
fn cells(columns: &[Column], row: &Row) -> String {
    let (times, memory): (Vec<_>, Vec<_>) = columns.iter().map(|it| it.measure(row)).unzip();
    let cells: String = times.iter().map(|time| format!(" {} |", shown(*time))).collect();
    let growth = times[times.len() - 1] / times[times.len() - 2];
    let growth = bold_if(growth > MOST_GROWTH, format!("{growth:.1}x"));
    format!("{cells} {growth} | {} |", shown_memory(memory.into_iter().flatten().reduce(f64::max)))
}
