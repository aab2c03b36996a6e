//! The selected workspace's output, diff or mail.

use anstyle::Style;
use anyhow::Result;
use bytesize::ByteSize;
use jiff::Timestamp;
use reconcilers::names::{Branch, CommitId};

use super::Screen;
use crate::adapters::anti_hall::mail::waiting;
use crate::cli::commands::named::Named;
use crate::cli::render;
use crate::cli::render::table::{Cell, PLAIN};
use crate::cli::terminal::{BOLD, CYAN, GREEN, RED, YELLOW};
use crate::engine::status;
use crate::sys::files::modified;

const MOST_LINES: usize = 5000;

/// The views of the selected workspace.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tab {
    Output,
    Diff,
    Mail,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Output, Self::Diff, Self::Mail];
}

/// The loaded lines of one view.
#[derive(Default)]
pub struct Detail {
    /// What the lines are of: the workspace, the tab, and its HEAD or the time of its output.
    of: Option<(Branch, Tab, Option<CommitId>, Option<Timestamp>)>,
    pub is_outdated: bool,
    pub lines: Vec<Cell>,
}

impl Screen<'_> {
    /// Says whether there is anything new to draw.
    pub(super) fn load_detail(&mut self) -> bool {
        let of = self.selected().map(|row| {
            let written = modified(&self.site.state.agent_log(&row.branch)).ok().flatten();
            (
                row.branch.clone(),
                self.tab,
                row.head.clone(),
                written.filter(|_| self.tab == Tab::Output),
            )
        });
        if of == self.detail.of && !(self.detail.is_outdated && self.tab != Tab::Diff) {
            return false;
        }
        let lines = self
            .selected()
            .filter(|row| row.head.is_some())
            .map_or(Ok(Vec::new()), |row| self.lines(&row.branch));
        let lines = lines.unwrap_or_else(|error| vec![(RED, format!("{error:#}"))]);
        self.detail = Detail { of, is_outdated: false, lines };
        true
    }

    fn lines(&self, branch: &Branch) -> Result<Vec<Cell>> {
        let mut lines = Vec::new();
        match self.tab {
            Tab::Output => {
                for (file, text) in status::logs(&self.site, branch, 300)? {
                    lines.push((
                        CYAN,
                        format!("==> {}", file.file_stem().unwrap_or_default().display()),
                    ));
                    lines.extend(text.into_iter().map(|line| (PLAIN, line)));
                }
            }
            Tab::Diff => {
                let manifest = self.global.manifest.as_deref();
                let text = status::diff(&self.site, manifest, branch, |diff, remarks| {
                    lines.extend(remarks.into_iter().map(|remark| (YELLOW, remark)));
                    let diff = diff.args(["--no-color", "--no-ext-diff", "--stat", "--patch"]);
                    diff.output_limit(ByteSize::mib(64)).text()
                })?;
                lines.extend(
                    text.lines().take(MOST_LINES).map(|line| (diff_style(line), line.into())),
                );
                lines.extend(
                    (lines.len() == MOST_LINES)
                        .then(|| (YELLOW, "`hiveform diff` has the rest.".into())),
                );
            }
            Tab::Mail => {
                let found = Named { name: branch.to_string() }.find(self.global, &self.site)?;
                for (is_own, at, body) in
                    waiting::exchange(&self.site.store, &found.worktree.path, &found.ids)?
                {
                    lines.push((
                        CYAN,
                        format!(
                            "{} {branch}, {}",
                            if is_own { "from" } else { "to" },
                            render::mesh::ago(at)
                        ),
                    ));
                    lines.extend(
                        render::mesh::for_people(&body)
                            .lines()
                            .map(|line| (PLAIN, format!("  {line}"))),
                    );
                }
            }
        }
        Ok(lines)
    }
}

fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        Some('@') => CYAN,
        Some('d') => BOLD,
        _ => PLAIN,
    }
}
