//! Messages from F-Interop's user interfaces. The routing key selects the variant, and unknown fields are ignored.

use bus::messages::DecodeError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Declares each message with its routing key, and lists the keys for bindings and permissions.
macro_rules! declare_inbound_messages {
    ($($routing_key:literal => $variant:ident { $($fields:tt)* },)+) => {
        #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
        #[serde(tag = "key", content = "body")]
        #[schemars(rename = "Asked")]
        pub enum InboundMessage {
            $(#[serde(rename = $routing_key)] $variant { $($fields)* },)+
        }

        impl InboundMessage {
            pub const ROUTING_KEYS: &[&str] = &[$($routing_key),+];
        }
    };
}

declare_inbound_messages! {
    "session.configuration" => Configure { session_id: Option<Value>, configuration: Option<Configuration> },
    "testsuite.start" => StartSuite {},
    "testsuite.abort" => AbortSuite {},
    "testsuite.finish" => FinishSuite {},
    "testingtool.terminate" => Terminate {},
    "testsuite.testcase.select" => SelectTest { testcase_id: String },
    "testsuite.testcase.start" => StartTest { testcase_id: Option<String> },
    "testsuite.testcase.skip" => SkipTest { testcase_id: Option<String> },
    "testsuite.testcase.restart" => RestartTest {},
    "testsuite.testcase.stop" => StopTest {},
    "testsuite.testcase.abort" => AbortTest {},
    "testsuite.testcase.step.stimuli.executed" => StimulusExecuted {},
    "testsuite.testcase.step.verify.executed" => VerifyExecuted { verify_response: bool },
    "testsuite.testcases.list.request" => ListTests {},
    "testsuite.status.request" => GetStatus {},
    "sniffing.getcapture.request" => GetCapture { capture_id: Option<String> },
    "sniffing.getlastcapture.request" => GetLastCapture {},
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Configuration {
    /// Test ids, or URLs that end in a test id. An empty list selects all tests.
    #[serde(rename = "testsuite.testcases", default)]
    pub testcases: Vec<String>,
}

impl InboundMessage {
    pub(crate) fn decode(routing_key: &str, body: &[u8]) -> Result<Self, DecodeError> {
        if !Self::ROUTING_KEYS.contains(&routing_key) {
            return Err(DecodeError::Unexpected);
        }
        Ok(serde_json::from_value(json!({"key": routing_key, "body": serde_json::from_slice::<Value>(body)?}))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verify_message_requires_a_response_but_no_step_id() {
        let decode_verify =
            |body: &str| InboundMessage::decode("testsuite.testcase.step.verify.executed", body.as_bytes());
        assert_eq!(
            decode_verify(r#"{"node": "both", "verify_response": false}"#),
            Ok(InboundMessage::VerifyExecuted { verify_response: false })
        );
        assert_eq!(decode_verify(r#"{"verify_response": null}"#), Err(DecodeError::Malformed));
        assert_eq!(InboundMessage::decode("testsuite.testcase.verdict", b"{}"), Err(DecodeError::Unexpected));
    }
}
