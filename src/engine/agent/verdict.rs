//! `hiveform verdict`, by which a reviewer answers.

use anyhow::Result;
use reconcilers::facts::{LONGEST_FINDINGS, ReviewerVerdict};

use super::{Order, control};
use crate::adapters::site::Site;
use crate::adapters::state::Slot;
use crate::sys::error::refuse;
use crate::sys::redact::redact;

/// Leaves the verdict with the reviewer from which this process descends, and says so.
pub fn give(site: &Site, verdict: ReviewerVerdict) -> Result<&'static str> {
    let folder = match control::nearest_above(site)? {
        Some(folder) if folder.read::<Order>(Slot::Assignment)?.is_some() => folder,
        _ if site.is_review_checkout() => {
            return Err(refuse(
                "this process does not descend from the reviewer, or a sandbox hides that",
                "if you are the reviewer, run it as a command of its own, with the findings in \
                 single quotes and no pipe, redirection, heredoc or `$(…)`",
            ));
        }
        _ => {
            return Err(refuse(
                "only the reviewer that hiveform has started gives a verdict",
                "an author runs `hiveform done`, and a person `hiveform approve` or `hiveform reject`",
            ));
        }
    };
    let verdict = match (folder.verdict()?, verdict) {
        (Some(ReviewerVerdict::Fail(_)), ReviewerVerdict::Pass) => {
            return Err(refuse("this change has been failed, and that stands", "end your turn"));
        }
        (_, ReviewerVerdict::Fail(findings)) if findings.trim().is_empty() => {
            return Err(refuse(
                "the findings are empty",
                "say in them what the author must change",
            ));
        }
        (Some(ReviewerVerdict::Fail(earlier)), ReviewerVerdict::Fail(more))
            if !more.contains(&earlier) =>
        {
            ReviewerVerdict::Fail(format!("{earlier}\n\n{}", redact(more.trim())))
        }
        (_, ReviewerVerdict::Fail(findings)) => ReviewerVerdict::Fail(redact(findings.trim())),
        (_, pass) => pass,
    };
    if matches!(&verdict, ReviewerVerdict::Fail(findings) if findings.len() > LONGEST_FINDINGS) {
        let cause = format!("the findings are over the limit of {} KiB", LONGEST_FINDINGS >> 10);
        return Err(refuse(cause, "give the most serious ones"));
    }
    folder.put(Slot::Verdict, &verdict)?;
    Ok(match verdict {
        ReviewerVerdict::Pass => "You have passed the change. End your turn.",
        ReviewerVerdict::Fail(_) => "You have failed the change. End your turn.",
    })
}
