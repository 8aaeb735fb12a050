// The entry point of the HTML file, which reads the embedded data.

import { REPORT_TABS, mountPage } from "./shell.js";
import { setView } from "./state.js";

setView(JSON.parse(document.getElementById("view")?.textContent ?? ""));
mountPage(REPORT_TABS);
