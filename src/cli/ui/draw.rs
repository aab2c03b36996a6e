//! The layout: the list, what the selected workspace needs, its detail, and the keys.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Table, Wrap};
use reconcilers::text::inert;

use super::Screen;
use super::detail::Tab;
use crate::cli::render::status::{HEADINGS, cells, notes, total};
use crate::cli::render::table::{Cell, PLAIN};
use crate::cli::terminal::{BOLD, CYAN, DIM, GREEN, RED};

impl Screen<'_> {
    pub(super) fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let rows = Vec::from_iter(self.status.workspaces.iter().map(cells));
        let about = self.about();
        let about_height: usize =
            about.iter().map(|line| line.width() / usize::from(area.width.max(1)) + 1).sum();
        let heights = [
            1,
            (rows.len() as u16 + 1).min(area.height * 2 / 5),
            (about_height as u16 + 1).min(area.height / 4),
        ]
        .map(Constraint::Length);
        let [top, list, needs, detail, foot] = Layout::vertical(
            heights.into_iter().chain([Constraint::Fill(1), Constraint::Length(1)]),
        )
        .areas(area);

        let verdict = match &self.outdated {
            Some(cause) => (RED, format!("This is out of date: {cause}")),
            None => (PLAIN, total(&self.status)),
        };
        let title = span(&(BOLD, "hiveform  ".into()));
        frame.render_widget(Line::from_iter([title, span(&verdict)]), top);
        let width = |at: usize| {
            rows.iter()
                .map(|row| row[at].1.chars().count())
                .max()
                .unwrap_or(0)
                .max(HEADINGS[at].len()) as u16
        };
        let widths = (0..HEADINGS.len()).map(|at| {
            if at == 0 { Constraint::Max(width(at)) } else { Constraint::Length(width(at)) }
        });
        let table = Table::new(rows.iter().map(|row| Row::new(row.iter().map(span))), widths)
            .header(Row::new(HEADINGS).style(Modifier::DIM))
            .column_spacing(2)
            .highlight_symbol("> ")
            .row_highlight_style(Style::reset().add_modifier(Modifier::REVERSED));
        frame.render_stateful_widget(table, list, &mut self.list);
        let rule = Block::new().borders(Borders::TOP).border_style(Modifier::DIM);
        frame.render_widget(
            Paragraph::new(about).wrap(Wrap { trim: false }).block(rule.clone()),
            needs,
        );

        let tabs = Tab::ALL.map(|tab| {
            Span::styled(
                format!(" {tab:?} "),
                if tab == self.tab { Modifier::REVERSED } else { Modifier::DIM },
            )
        });
        let lines = &self.detail.lines;
        let room = usize::from(detail.height.saturating_sub(1));
        let first = if self.tab == Tab::Diff {
            self.scroll
        } else {
            lines.len().saturating_sub(room + self.scroll)
        };
        let shown =
            Vec::from_iter(lines.iter().skip(first).take(room).map(|line| Line::from(span(line))));
        frame.render_widget(Paragraph::new(shown).block(rule.title(Line::from_iter(tabs))), detail);

        let last = match (&self.prompt, &self.notice) {
            (Some(prompt), _) => (BOLD, prompt.line()),
            (_, Some(Ok(done))) => (GREEN, done.clone()),
            (_, Some(Err(cause))) => (RED, cause.clone()),
            _ => (DIM, super::keys::HELP.into()),
        };
        let line = Line::from(span(&last));
        let past_edge = (line.width() as u16 + 1).saturating_sub(foot.width);
        if self.prompt.is_some() {
            frame.set_cursor_position((line.width() as u16 - past_edge, foot.y));
        }
        frame.render_widget(
            Paragraph::new(line).scroll((0, if self.prompt.is_some() { past_edge } else { 0 })),
            foot,
        );
    }

    fn about(&self) -> Vec<Line<'static>> {
        let own = self.selected().and_then(|row| row.needs_you.as_ref());
        let needs = self.status.needs_you.iter().chain(own).flat_map(|need| {
            [
                (RED, need.message.lines().next().unwrap_or_default().into()),
                (CYAN, need.hint.clone()),
            ]
        });
        let title = self.selected().and_then(|row| row.title.clone()).map(|title| (BOLD, title));
        title
            .into_iter()
            .chain(needs)
            .chain(self.selected().into_iter().flat_map(notes))
            .map(|cell| span(&cell).into())
            .collect()
    }
}

/// All text reaches the screen through this.
fn span((style, text): &Cell) -> Span<'static> {
    let mut drawn = match style.get_fg_color() {
        Some(anstyle::Color::Ansi(color)) => Style::new().fg(Color::Indexed(color as u8)),
        _ => Style::new(),
    };
    for (effect, modifier) in
        [(anstyle::Effects::BOLD, Modifier::BOLD), (anstyle::Effects::DIMMED, Modifier::DIM)]
    {
        if style.get_effects().contains(effect) {
            drawn = drawn.add_modifier(modifier);
        }
    }
    Span::styled(inert(text).replace('\t', "    ").replace('\n', " "), drawn)
}
