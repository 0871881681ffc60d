const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

document.addEventListener("click", ({ target }) => target.matches(".copy") && copyCommand(target));
if (byId("kernels")) filterKernels(byId("kernels"));
if (byId("accuracy")) showAccuracy(byId("accuracy"), await unpack(data.functions));
if (byId("tiles")) await showTiles(byId("tiles"), data.loads);
const listed = await readTests(data.tests);
offerVertices(byId("cycles"), listed.vertices, "cycles", drawCycles);
// A scan times one size, and its table shows that.
if (!byId("speed") || byId("files")) offerVertices(byId("times"), listed.vertices, "timing", drawTimes);
showTests(byId("tests"), listed);
