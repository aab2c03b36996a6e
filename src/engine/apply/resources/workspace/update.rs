//! Changing a workspace that exists.

use anyhow::Result;
use reconcilers::manifest::policy::Prompt;
use reconcilers::names::{GateName, TaskDigest};
use reconcilers::plan::change::Update;

use super::provider;
use crate::adapters::anti_hall::{Letter, Purpose, Urgency};
use crate::engine::apply::Job;
use crate::sys::crash_point;
use crate::sys::redact::redact;

pub fn update(job: &Job, update: &Update) -> Result<String> {
    update.prompt.iter().try_for_each(|prompt| amend(job, update, prompt))?;
    provider::provider(job, update.builder.is_some())?.update(job, update)?;
    crash_point("update:provided");
    if let Some(title) = &update.title {
        let ids = job.registered(&update.ids, &update.path)?;
        job.executor
            .mesh
            .write(|mesh| ids.iter().try_for_each(|id| mesh.set_title(id, title.to.as_deref())))?;
    }
    Ok(String::new())
}

/// The task's record is written last, so after a crash all of this is planned again.
fn amend(job: &Job, update: &Update, Prompt(text): &Prompt) -> Result<()> {
    let Update { branch, path, .. } = update;
    let state = &job.site.state;
    let ids = job.registered(&update.ids, path)?;
    let digest = TaskDigest::of(Some(text));
    if state.prompt(branch)?.is_some() {
        state.set_prompt(branch, Some(text))?;
    }
    let amendments = state.task(branch)?.and_then(|it| Some(it.attempt()?.amendments));
    let letter = Letter {
        from: &job.site.project.primary_id(),
        to: Some(&ids[0]),
        purpose: Purpose::once_from_a_person(&format!(
            "amend:{}:{digest}:{}",
            ids[0],
            amendments.unwrap_or_default()
        )),
        urgency: Urgency::High,
        body: &format!(
            "A person has changed your task. It now reads:\n\n{text}\n\n\
             Make your work fit that, commit it, and run `hiveform done`, even if you have before."
        ),
        reader: None,
    };
    let gates =
        [vec![GateName::done()], job.executor.planner.desired.policy.gates.manual.clone()].concat();
    job.mesh(|mesh| {
        mesh.post(&letter)?;
        ids.iter().try_for_each(|id| mesh.set_gates(id, &[], &gates, None, None))
    })?;
    crash_point("update:told");
    let noted = state.update_with_task(branch, path, |record, task| {
        record.results.void_approvals();
        record.review.approval = None;
        record.session.has_task = true;
        task.amend(Prompt(redact(text).into()), digest);
    });
    noted.map(drop)
}
