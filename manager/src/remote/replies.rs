//! Builds and sends the replies to requests. A reply for a site has nothing of any other site.

use bus::messages::BrokerMessage;
use bus::{Error, OutgoingMessage};
use tests_engine::Report;

use super::ConnectedManager;
use super::protocol::{Reply, ResponseBody, SessionStatus};
use super::requester::Requester;

/// The `max_message_size` of `broker-config/rabbitmq.conf`.
const MAX_REPLY_BYTES: usize = 16 << 20;

impl ConnectedManager<'_> {
    pub(super) async fn send_reply(&mut self, requester: &Requester, body: ResponseBody) -> Result<(), Error> {
        let mut encoded = Reply { id: requester.request_id.clone(), body }.encode()?;
        if encoded.len() > MAX_REPLY_BYTES {
            let reason = "the reply is too large for the broker: run `slotwise session report` on the manager's host";
            encoded =
                Reply { id: requester.request_id.clone(), body: ResponseBody::Rejected { reason: reason.to_owned() } }
                    .encode()?;
        }
        let outgoing = OutgoingMessage::from_encoded::<Reply>(encoded);
        self.publisher.send(if let Some(agent) = &requester.agent { outgoing.to_agent(agent) } else { outgoing }).await
    }

    pub(super) async fn send_status(&mut self, requester: &Requester) -> Result<(), Error> {
        let site = requester.site.as_deref();
        let report = match site {
            Some(site) => self.read_site(site, |view| view.engine.build_report()).await?,
            None => self.manager.session.lock().report(),
        };
        let mut tests = self.manager.session.lock().build_site_test_status(site);
        tests.prompt = tests.prompt.or_else(|| self.list_prompts(site?).into_iter().next());
        let mut agents = self.manager.session.lock().agents().to_vec();
        agents.retain(|agent| site.is_none_or(|site| site == agent.site));
        let (epoch, finished) = (self.epoch(), self.manager.session.lock().is_finished());
        let status = SessionStatus {
            session: self.checkpoint.session_name.clone(),
            site: requester.site.clone(),
            epoch,
            finished,
            frames: report.capture.frames,
            verdict: report.verdict,
            coverage: report.capture.coverage,
            inconclusive_reasons: report.inconclusive_reasons,
            agents,
            tests,
        };
        self.send_reply(requester, ResponseBody::Status(Box::new(status))).await
    }

    pub(super) async fn send_report(&mut self, requester: &Requester) -> Result<(), Error> {
        let report = Box::new(self.build_report(requester.site.as_deref()).await?);
        self.send_reply(requester, ResponseBody::Report { report }).await
    }

    pub(super) async fn send_evidence(&mut self, requester: &Requester) -> Result<(), Error> {
        let site = requester.site.as_deref();
        let report = self.build_report(site).await?;
        let mut statistics = match site {
            Some(site) => self.read_site(site, |view| view.engine.build_statistics()).await?,
            None => self.manager.session.lock().build_page_statistics(),
        };
        statistics.truncate_tables(page::MAX_STATISTICS_ROWS);
        let reader = self.open_store_reader()?.restrict_to_site(site);
        let read_packets =
            move || if report.capture.frames == 0 { Ok(Vec::new()) } else { reader.read_evidence(&report) };
        let packets = tokio::task::spawn_blocking(read_packets).await.map_err(Error::from_local)??;
        self.send_reply(requester, ResponseBody::Evidence { packets, statistics: Box::new(statistics) }).await
    }

    async fn build_report(&self, site: Option<&str>) -> Result<Report, Error> {
        match site {
            Some(site) => self.read_site(site, |view| view.build_report_snapshot()).await,
            None => Ok(self.manager.session.lock().report_snapshot()),
        }
    }
}
