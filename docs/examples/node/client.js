// evidax from Node.js, with a client that is generated from the proto as it loads.
//   npm install && node client.js 127.0.0.1:50051
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import protobuf from "protobufjs";

const proto = fileURLToPath(new URL("../../../proto/evidax/v1/evidax.proto", import.meta.url));
const { EvidaxService } = grpc.loadPackageDefinition(loadSync(proto, { arrays: true })).evidax.v1;
const address = process.argv[2] ?? "127.0.0.1:50051";
const client = new EvidaxService(address, grpc.credentials.createInsecure());
const ttest = promisify(client.tTest.bind(client));
const show = (what, value) => console.log(JSON.stringify({ [what]: value })); // NaN prints as null

// Requests are columns. One value holds for all studies, and an omitted field has its default.
show("defaults", (await ttest({ t: [2.5, 6], n1: [20] })).logBf10);

const sided = { t: [2.5], n1: [20], n2: [25], scale: [1], alternative: "ALTERNATIVE_GREATER" };
show("oneSided", (await ttest(sided)).logBf10);

// A bad row gets NaN and is listed under its cause. The others are scored.
const { logBf10, problems } = await ttest({ t: [2.5, NaN], n1: [20] });
show("badRow", { logBf10, problems });

// A mistake in the whole request names its field, in a google.rpc.BadRequest.
const { root } = protobuf.parse(`syntax = "proto3";
  message Status { repeated Detail details = 3; }
  message Detail { string type_url = 1; bytes value = 2; }
  message BadRequest { repeated Violation field_violations = 1; }
  message Violation { string field = 1; string description = 2; }`);
await ttest({ t: [2.5] }).catch((error) => {
  const [status] = error.metadata.get("grpc-status-details-bin");
  const [detail] = root.lookupType("Status").decode(status).details;
  const { fieldViolations } = root.lookupType("BadRequest").decode(detail.value);
  show("mistake", { code: grpc.status[error.code], fieldViolations });
});

// A stream takes any number of requests, of any analyses, and answers them in order.
const stream = client.scoreStream();
stream.write({ ttest: { t: [6], n1: [20] } });
stream.write({ correlation: { r: [0.3, -0.1], n: [50, 80] } });
stream.end();
const answers = await stream.toArray();
show("stream", answers.map((answer) => (answer.ttest ?? answer.correlation).logBf10));

client.close();
