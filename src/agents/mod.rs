//! What the agents themselves call: the mesh verbs, and the hooks of their hosts.

pub mod hooks;
pub mod mesh;
