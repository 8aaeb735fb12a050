//! The queues and exchanges in a session's vhost.
//!
//! Each queue is bound to a fanout exchange with a different name. RabbitMQ grants permissions by name only, so with
//! equal names the permission to publish to an exchange would also permit rebinding its queue.

use crate::Name;

/// A queue, and the exchange that routes messages to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub queue: &'static str,
    pub exchange: &'static str,
}

/// The session's only input: a stream from the agents and the manager to the dissector, with unlimited retention.
pub const FRAMES: Route = Route { queue: "frames", exchange: "to.frames" };
/// A stream from the dissector to the manager, with unlimited retention.
pub const PACKETS: Route = Route { queue: "packets", exchange: "to.packets" };
/// A quorum queue from operators and agents to the manager.
pub const REQUESTS: Route = Route { queue: "requests", exchange: "to.requests" };
/// A size-limited stream from the manager to operators.
pub const EVENTS: Route = Route { queue: "events", exchange: "to.events" };
/// Routes the manager's messages to the size-limited stream of one agent. The routing key is the agent's name.
pub const AGENTS_EXCHANGE: &str = "to.agents";
/// Routes the list of agents to the requests queue. No principal may publish to it.
pub const ORGANISER_EXCHANGE: &str = "from.organiser";

/// The name of the stream that only `agent` may read.
pub fn format_agent_queue(agent: &Name) -> String {
    format!("agent.{agent}")
}

/// An exchange that exists only while the session is finished, so the management API can report that state.
pub const FINISHED_EXCHANGE: &str = "finished";
/// The exclusive queue that the session's only manager holds. It has this name because permissions are by name.
pub const MANAGER_LOCK: &str = FINISHED_EXCHANGE;

/// The exchange for F-Interop's serial frames, and for its other messages unless `AMQP_EXCHANGE` is set.
pub const TOPIC_EXCHANGE: &str = "amq.topic";
/// The suffix after `fromAgent.NAME.` in the routing key of F-Interop's serial frames.
pub const SERIAL_FRAME_KEY: &str = "802154.serial.packet.raw";

/// The default exchange and routing key for the dissector's optional output of one JSON packet per message.
pub const PACKET_EXCHANGE: &str = "dissected";
pub const PACKET_KEY: &str = "dissected_frame";
