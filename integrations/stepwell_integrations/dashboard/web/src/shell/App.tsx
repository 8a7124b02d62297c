import "./shell.css";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { library } from "../data/library";
import { PAGES, type Page } from "../pages";
import { Empty, Problem } from "../parts/blocks";
import { link, page } from "../state/address";
import { fault, loaded, project, projects, runs } from "../state/project";
import { Header } from "./Header";
import { Shortcuts } from "./keys";
import { Sidebar, sidebarOpen } from "./Sidebar";
import { ViewNote } from "./Views";

const FIRST_RUN = (name: string) => `import stepwell

stepwell.init(${JSON.stringify(name)}, config={"lr": 3e-4})
stepwell.log({"train/loss": 0.42})`;

export function App() {
  const current = PAGES.find((each) => each.id === page.value);
  const hasSidebar = !!current?.sidebar && runs.value.length > 0;
  useEffect(() => {
    document.title = [current?.label, project.value, "Stepwell"].filter(Boolean).join(" · ");
  }, [current, project.value]);
  return (
    <div class="app">
      <Header current={current} hasSidebar={hasSidebar} />
      {loaded.value && <Problem message={fault.value} />}
      {loaded.value && <ViewNote />}
      <div class="body">
        {hasSidebar && sidebarOpen.value && <Sidebar />}
        <main key={`${project.value}/${page.value}`} tabIndex={-1}>
          <Content current={current} />
        </main>
      </div>
      <Shortcuts />
    </div>
  );
}

function Content({ current }: { current?: Page }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  if (error) return <Failure title="This page failed" message={String(error)} />;
  if (current?.standsAlone && library.live) return <current.view />;
  if (!loaded.value) {
    if (fault.value) return <Failure title="The project cannot be opened" message={fault.value} />;
    if (project.value || projects.value?.length !== 0) return <Loading />;
    return (
      <Empty title="No projects yet" code={FIRST_RUN("my-project")}>
        Log a run, or try <code>stepwell demo</code>. It will appear here by itself.
      </Empty>
    );
  }
  if (!current || current.standsAlone) {
    return (
      <Empty title="There is no such page" icon="warning">
        <a href={link("charts")}>Go to the charts</a>
      </Empty>
    );
  }
  if (current.sidebar && !runs.value.length) {
    return <Empty title="No runs yet" code={library.live ? FIRST_RUN(project.value ?? "") : ""} />;
  }
  return <current.view />;
}

const Loading = () => (
  <>
    <div class="loading" />
    <p class="patience">Reading the project. A large one takes a while the first time.</p>
  </>
);

const Failure = ({ title, message }: { title: string; message: string }) => (
  <div class="failure">
    <Empty title={title} icon="warning" />
    <Problem message={message} />
  </div>
);
