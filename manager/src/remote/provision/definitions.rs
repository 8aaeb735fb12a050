//! A session's queues, exchanges and permissions, as RabbitMQ definitions.

use bus::topology::{
    AGENTS_EXCHANGE, EVENTS, FINISHED_EXCHANGE, FRAMES, ORGANISER_EXCHANGE, PACKETS, REQUESTS, SERIAL_FRAME_KEY,
    TOPIC_EXCHANGE, format_agent_queue,
};
use bus::{Name, Principal};
use serde_json::{Value, json};

use crate::finterop::InboundMessage;

const MAX_BOUNDED_STREAM_BYTES: u64 = 64 << 20;
const BOUNDED_SEGMENT_BYTES: u64 = 8 << 20;
const MAX_REQUESTS_QUEUE_BYTES: u64 = 16 << 20;

/// The queues that `ioppytest-cli` and `ioppytest-agent` declare, broker-generated names, and a prefix for other tools.
const OPERATOR_QUEUES: &str = r"amqp_rpc_.*|services_queue@.*|consumer: .*|amq\.gen-.*|operator\..*";
/// Routing keys that F-Interop's tools send and the manager does not read.
const OPERATOR_EXTRA_KEYS: &str =
    r"testingtool\.component\..*|testsuite\.testcase\.configuration\.executed|fromAgent\..*|chat|log\..*|ui\..*";
/// The dissector may use any routing key except those of F-Interop's control messages.
const DISSECTOR_KEYS: &str = r"(?!(testsuite|testingtool|session|sniffing|fromAgent|toAgent)\.).*";

/// The session's topic exchanges.
pub struct Exchanges {
    /// For F-Interop's control messages.
    pub control: String,
    /// For packets as JSON, one per message.
    pub packets: String,
}

impl Exchanges {
    fn unique_names(&self) -> Vec<&str> {
        let mut names = vec![TOPIC_EXCHANGE, &self.control, &self.packets];
        names.sort_unstable();
        names.dedup();
        names
    }
}

pub(super) fn build_topology(vhost: &str, exchanges: &Exchanges, agents: &[&Name]) -> Value {
    let unbounded = json!({"x-queue-type": "stream"});
    let bounded = json!({
        "x-queue-type": "stream",
        "x-max-length-bytes": MAX_BOUNDED_STREAM_BYTES,
        "x-stream-max-segment-size-bytes": BOUNDED_SEGMENT_BYTES,
    });
    let quorum = json!({
        "x-queue-type": "quorum",
        "x-max-length-bytes": MAX_REQUESTS_QUEUE_BYTES,
        "x-overflow": "reject-publish",
    });
    let routes = [(FRAMES, &unbounded), (PACKETS, &unbounded), (EVENTS, &bounded), (REQUESTS, &quorum)];

    let define_exchange = |name: &str, kind: &str| {
        json!({"vhost": vhost, "name": name, "type": kind,
               "durable": true, "auto_delete": false, "arguments": {}})
    };
    let define_binding = |exchange: &str, key: &str, queue: &str| {
        json!({"vhost": vhost, "source": exchange, "routing_key": key,
               "destination": queue, "destination_type": "queue", "arguments": {}})
    };
    let define_queue = |name: &str, arguments: &Value| json!({"vhost": vhost, "name": name, "durable": true, "auto_delete": false, "arguments": arguments});
    let agent_queues = agents.iter().map(|agent| define_queue(&format_agent_queue(agent), &bounded));
    let queues: Vec<_> =
        routes.iter().map(|(route, arguments)| define_queue(route.queue, arguments)).chain(agent_queues).collect();
    let topics = exchanges
        .unique_names()
        .into_iter()
        .filter(|name| *name != TOPIC_EXCHANGE)
        .map(|name| define_exchange(name, "topic"));
    let mut exchange_list: Vec<_> =
        routes.iter().map(|(route, _)| define_exchange(route.exchange, "fanout")).chain(topics).collect();
    exchange_list.extend([define_exchange(AGENTS_EXCHANGE, "direct"), define_exchange(ORGANISER_EXCHANGE, "fanout")]);
    let mut bindings: Vec<_> =
        routes.iter().map(|(route, _)| define_binding(route.exchange, "", route.queue)).collect();
    bindings
        .extend(agents.iter().map(|agent| define_binding(AGENTS_EXCHANGE, agent.as_str(), &format_agent_queue(agent))));
    bindings.push(define_binding(ORGANISER_EXCHANGE, "", REQUESTS.queue));
    bindings.push(define_binding(TOPIC_EXCHANGE, &format!("fromAgent.*.{SERIAL_FRAME_KEY}"), FRAMES.queue));
    bindings
        .extend(InboundMessage::ROUTING_KEYS.iter().map(|key| define_binding(&exchanges.control, key, REQUESTS.queue)));
    json!({"queues": queues, "exchanges": exchange_list, "bindings": bindings})
}

/// A principal's permissions: patterns of resource names, then patterns of routing keys on the topic exchanges.
#[derive(Default)]
struct Grant {
    configure: Vec<String>,
    write: Vec<String>,
    read: Vec<String>,
    write_keys: Vec<String>,
    read_keys: Vec<String>,
}

/// Returns the principal's `permissions` and `topic_permissions`.
///
/// A user with no topic permissions on an exchange may use any key there, so each principal has them on every
/// topic exchange.
pub(super) fn build_permissions(
    vhost: &str,
    principal: &Principal,
    is_f_interop: bool,
    exchanges: &Exchanges,
) -> (Value, Vec<Value>) {
    let grant = match principal {
        Principal::Dissector => Grant {
            write: escape_names(&[PACKETS.exchange, &exchanges.packets]),
            read: escape_names(&[FRAMES.queue, PACKETS.queue]),
            write_keys: vec![DISSECTOR_KEYS.to_owned()],
            ..Grant::default()
        },
        Principal::Manager => Grant {
            configure: escape_names(&[FINISHED_EXCHANGE]),
            write: escape_names(&[FRAMES.exchange, EVENTS.exchange, AGENTS_EXCHANGE, &exchanges.control]),
            read: escape_names(&[PACKETS.queue, REQUESTS.queue]),
            write_keys: vec![r"(testsuite|testingtool|sniffing|log)\..*".to_owned()],
            ..Grant::default()
        },
        Principal::Operator => build_operator_grant(exchanges),
        Principal::Agent(name) => build_agent_grant(name, is_f_interop),
    };
    let user = principal.user_name(vhost);
    let (configure, write, read) =
        (join_alternatives(&grant.configure), join_alternatives(&grant.write), join_alternatives(&grant.read));
    let topic_permissions = exchanges.unique_names().into_iter().map(|exchange| {
        let (write, read) = (join_alternatives(&grant.write_keys), join_alternatives(&grant.read_keys));
        json!({"user": user, "vhost": vhost, "exchange": exchange, "write": write, "read": read})
    });
    (
        json!({"user": user, "vhost": vhost, "configure": configure, "write": write, "read": read}),
        topic_permissions.collect(),
    )
}

fn build_operator_grant(exchanges: &Exchanges) -> Grant {
    let with_operator_queues = |names: &[&str]| [escape_names(names), vec![OPERATOR_QUEUES.to_owned()]].concat();
    Grant {
        configure: with_operator_queues(&[]),
        write: with_operator_queues(&[REQUESTS.exchange, TOPIC_EXCHANGE, &exchanges.control]),
        read: with_operator_queues(&[
            EVENTS.queue,
            PACKETS.queue,
            TOPIC_EXCHANGE,
            &exchanges.control,
            &exchanges.packets,
        ]),
        write_keys: [escape_names(InboundMessage::ROUTING_KEYS), vec![OPERATOR_EXTRA_KEYS.to_owned()]].concat(),
        read_keys: vec![".*".to_owned()],
    }
}

/// A user that may declare a queue can dead-letter a message with any routing key. Only F-Interop's agent gets that
/// permission, because it does not work without it.
fn build_agent_grant(name: &Name, is_f_interop: bool) -> Grant {
    let mut grant = Grant {
        write: escape_names(&[FRAMES.exchange, REQUESTS.exchange, TOPIC_EXCHANGE]),
        read: escape_names(&[&format_agent_queue(name)]),
        write_keys: vec![format!(r"fromAgent\.{name}\..*")],
        ..Grant::default()
    };
    if is_f_interop {
        let queues = format!(r"consumer: {name}\..*");
        grant.configure.push(queues.clone());
        grant.write.push(queues.clone());
        grant.read.extend([queues, escape_regex(TOPIC_EXCHANGE)]);
        grant.write_keys.push(r"testingtool\.component\..*|log\..*".to_owned());
        grant.read_keys.push(format!(r"toAgent\.{name}\..*"));
    }
    grant
}

fn escape_names(names: &[&str]) -> Vec<String> {
    names.iter().copied().map(escape_regex).collect()
}

fn escape_regex(name: &str) -> String {
    name.chars()
        .map(|character| if character.is_ascii_punctuation() { format!(r"\{character}") } else { character.into() })
        .collect()
}

/// For empty `patterns` the result matches nothing. An empty pattern would match the empty routing key.
fn join_alternatives(patterns: &[String]) -> String {
    if patterns.is_empty() { "(?!)".to_owned() } else { format!(r"^({})\z", patterns.join("|")) }
}
