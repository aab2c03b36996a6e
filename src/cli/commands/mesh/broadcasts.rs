//! `mesh read` and `mesh history`.

use std::str::FromStr;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::{Answer, moment};
use crate::adapters::anti_hall::mail::mailbox::Window;
use crate::agents::mesh::broadcasts::Request;
use crate::agents::mesh::{Mesh, Reason};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Print the broadcasts that the caller has not seen, and mark them as seen
    Read {
        /// Do not mark them as seen
        #[arg(long)]
        peek: bool,
        /// Those after this seq, seen or not; implies --peek
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        seq: Option<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Print the broadcasts, seen or not
    History(Filter),
}

#[derive(Args)]
pub struct Filter {
    /// Only the last N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    last: Option<String>,
    /// Only those since a date, or within a duration such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

pub fn run(mesh: &Mesh, verb: Verb) -> Result<Answer> {
    let (peek, after, Filter { last, since }) = match verb {
        Verb::Read { peek, seq, filter } => (peek, whole::<u32>(seq, Reason::BadSeq)?, filter),
        Verb::History(filter) => (true, Some(0), filter),
    };
    let since_ms = since.as_deref().map(moment).transpose()?;
    let window = Window { tail: whole(last, Reason::BadLast)?, since_ms, after_index: None };
    read(mesh, &Request { peek, after: after.map(i64::from), window })
}

pub fn read(mesh: &Mesh, request: &Request) -> Result<Answer> {
    let found = mesh.broadcasts(request)?;
    let answer = Answer::new("mesh-read", &found)?;
    Ok(match found.reached {
        Some(seq) => answer.once_printed(move |mesh| mesh.see_broadcasts(seq)),
        None => answer,
    })
}

fn whole<T: FromStr>(text: Option<String>, reason: Reason) -> Result<Option<T>> {
    let refuse = |text: &str| reason.refuse(format!("{text:?} is no count"), "give a whole number");
    text.map(|text| text.parse().map_err(|_| refuse(&text))).transpose()
}
