//! What an agent is told once, when its session starts.

use reconcilers::manifest::Rule;
use reconcilers::resources::agent;

use super::seat::Seat;
use crate::agents::mesh::wake;

pub fn text(seat: &Seat) -> String {
    let id = &seat.id;
    let read = seat.read_command();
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
             {}\n\
             - Report progress with `hiveform heartbeat --summary TEXT`.",
            seat.with_gates(|gates| agent::role(
                &gates,
                &format!("{read}, then run the ack command that it prints")
            ))
        )
    };
    if seat.session.obeys(Rule::WakePath) {
        text += &format!("\n- {}", wake::directive(seat.event.dialect()));
    }
    text
}
