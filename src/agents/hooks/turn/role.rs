//! What an agent is told once, when its session starts.

use reconcilers::manifest::Rule;
use reconcilers::names::GateName;
use reconcilers::text::list;

use super::seat::Seat;
use crate::agents::mesh::wake;

pub fn text(seat: &Seat) -> String {
    let (id, read) = (&seat.id, seat.read_command());
    let mut text = if seat.is_primary {
        format!(
            "You are {id}, the Primary of a swarm of workspaces. Talk to the children only through \
             the mesh.\n\
             - See them: `hiveform roster`. Read mail: {read}, then the ack command that it prints.\n\
             - Write: `hiveform send --to ID --message TEXT`. A question stays open until you write \
             to its asker. Decide it yourself; take only what cannot be undone to a person.\n\
             - hiveform.toml declares the workspaces. Show a person `hiveform plan`; they confirm it."
        )
    } else {
        format!(
            "You are {id}, a child workspace of a swarm. Talk to the others only through the mesh.\n\
             - Read mail: {read}, then the ack command that it prints.\n\
             - Report progress: `hiveform heartbeat --summary TEXT`.\n\
             - Nobody watches this terminal, so never wait here for an answer. Ask with `hiveform \
             send --to-primary --question --message TEXT`, naming the options and your default. \
             Carry on with that default, or with other work if it cannot be undone.\n\
             - {}",
            finishing(seat)
        )
    };
    if seat.session.obeys(Rule::WakePath) {
        text += &format!("\n- {}", wake::directive(seat.event.host(), !seat.is_primary));
    }
    text
}

fn finishing(seat: &Seat) -> String {
    let policy = &seat.session.policy;
    let required = seat.with_gates(|gates| Vec::from_iter(gates.required().cloned()));
    let others = required
        .iter()
        .filter(|gate| **gate != GateName::done() && !policy.gates.manual.contains(gate));
    let (checked, claimed): (Vec<_>, Vec<_>) =
        others.partition(|gate| policy.gates.checks.contains_key(*gate));
    let mut text = "When finished, commit everything and run `hiveform done`.".to_owned();
    if !claimed.is_empty() {
        text += &format!(" Once it is true, `hiveform gate --set NAME` for: {}.", list(claimed));
    }
    if !checked.is_empty() {
        text += &format!(" hiveform checks {} itself, and mails you a failure.", list(checked));
    }
    text + " A new commit voids these gates. Never set `merged`; git proves it."
}
