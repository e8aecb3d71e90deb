/** @import { Child } from "./dom.js" */
/** @import { Live } from "./live.js" */
/** @import { Listing } from "./listing.js" */
/** @import { Study } from "./types.js" */
import { h } from "./dom.js";
import { number, runTime } from "./format.js";
import { list } from "./listing.js";
import { badge, clipped } from "./parts.js";
import { finishedTrials, trialBar } from "./trial-counts.js";

/** @type {(study: Study) => Child} */
const bestCell = ({ best, bestCaveat }) => [
  bestCaveat && [h("span", { title: bestCaveat }, badge("Caveat")), " "],
  number(best?.objective ?? null),
];

/** @type {Listing<Study>} */
const STUDIES = {
  section: "studies",
  phases: ["Pending", "Running", "Succeeded", "Failed"],
  kinds: ["OptimizationJob", "Experiment"],
  moreFilters: [],
  runTime,
  columns: [
    { title: "Trials", cell: (study) => h("span", { class: "meter" }, trialBar(study), finishedTrials(study)) },
    {
      title: "Objective",
      class: "wide",
      cell: ({ objective }) => clipped(`${objective.direction} ${objective.metric}`),
    },
    { title: "Best", class: "number", cell: bestCell },
    { title: "Sampler", cell: (study) => study.sampler },
  ],
};

/** @type {(live: Live, query: Record<string, string>) => Child} */
export const studyList = (live, query) => list(live, query, STUDIES);
