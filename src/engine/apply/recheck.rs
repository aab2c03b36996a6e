//! Whether an approved action still stands: it does if planning again gives the same one.

use reconcilers::manifest::policy::Resolved;
use reconcilers::names::CommitId;
use reconcilers::plan::Plan;
use reconcilers::plan::action::{Action, ActionId};
use reconcilers::plan::address::Address;
use reconcilers::plan::change::{Change, RecordPolicy};
use serde::Deserialize;
use serde_json::Value;

use crate::adapters::state;
use crate::engine::plan_file::ActionEntry;

/// Until 0.3.0, a plan saved a change of the tasks as one of the whole policy.
pub fn as_tasks(saved: &ActionEntry) -> Option<ActionEntry> {
    let mut payload = (saved.address == Address::Policy).then(|| saved.payload.value())?;
    state::upgrade_policy_change(&mut payload);
    let mut whole = RecordPolicy::deserialize(payload).ok()?;
    if let (Some(from), Some(to)) = (&whole.from, &mut whole.to)
        && to.resolved == Resolved::default()
    {
        to.resolved = from.resolved.clone();
    }
    let change = Change::RecordTasks(whole.as_tasks()?);
    Some((&Action::new(Address::Tasks, change, &saved.reason, String::new())).into())
}

/// Why a saved action does not cover the `fresh` one.
pub fn stale_because(saved: &ActionEntry, fresh: Option<&Action>, plan: &Plan) -> Option<String> {
    let Some(Action { change, .. }) = fresh else {
        return what_moved(&saved.id, &Value::Null, None, plan);
    };
    let mut approved = saved.payload.value();
    if matches!(change, Change::RecordPolicy(_)) {
        state::upgrade_policy_change(&mut approved);
    }
    what_moved(&saved.id, &approved, fresh, plan).filter(|_| !change.is_rest_of(&approved))
}

/// Names the fact that keeps the `fresh` action from being the approved one.
pub fn what_moved(
    id: &ActionId,
    approved: &Value,
    fresh: Option<&Action>,
    plan: &Plan,
) -> Option<String> {
    if let Some(fresh) = fresh {
        return difference("", approved, &fresh.change.payload());
    }
    let instead = plan.actions.iter().find(|action| action.address == id.address);
    Some(match (plan.obstacle_at(&id.address), instead) {
        (Some(finding), _) => format!("no longer planned: {}", finding.message),
        (None, Some(other)) => format!(
            "no longer planned: the next step is now to {} ({})",
            other.change.op(),
            other.reason
        ),
        (None, None) => {
            "no longer planned: it is done already, or the manifest or its gates have changed"
                .into()
        }
    })
}

fn difference(path: &str, then: &Value, now: &Value) -> Option<String> {
    match (then, now) {
        _ if then == now => None,
        (Value::Object(old), Value::Object(new)) => {
            let within = |key: &String| difference(&format!("{path}.{key}"), &then[key], &now[key]);
            old.keys().chain(new.keys()).find_map(within)
        }
        _ => Some(format!(
            "`{}` was {} and is now {}",
            path.trim_start_matches('.'),
            brief(then),
            brief(now)
        )),
    }
}

fn brief(value: &Value) -> String {
    if let Some(commit) = value.as_str().and_then(|it| it.parse::<CommitId>().ok()) {
        return commit.short().into();
    }
    let text = if value.is_null() { "unset".into() } else { value.to_string() };
    text.char_indices().nth(100).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}
