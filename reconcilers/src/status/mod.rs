//! How a workspace is doing. The plan, the roster, the hooks and the reports all ask here.

pub mod liveness;
