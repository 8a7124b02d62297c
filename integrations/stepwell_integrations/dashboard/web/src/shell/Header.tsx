import { useEffect, useRef } from "preact/hooks";
import { library } from "../data/library";
import { PAGES, type Page } from "../pages";
import { IconButton } from "../parts/controls";
import { formatCount } from "../parts/format";
import { Icon } from "../parts/Icon";
import { freshLink, link } from "../state/address";
import { fault, findProjects, loaded, project, projects, runs } from "../state/project";
import { switchTheme, theme } from "../state/theme";
import { showShortcuts } from "./keys";
import { sidebarOpen, switchSidebar } from "./Sidebar";
import { ViewMenu } from "./Views";

export function Header({ current, hasSidebar }: { current?: Page; hasSidebar: boolean }) {
  const dark = theme.value === "dark";
  return (
    <header class="top">
      <div class="brand">
        <svg viewBox="0 0 24 24" role="img" aria-label="Stepwell">
          <path d="M2 3h5v6h5v6h5v-6h5v12H2z" />
        </svg>
        <ProjectName />
        {loaded.value && <ViewMenu key={project.value} />}
      </div>
      <nav aria-label="Pages">
        {loaded.value &&
          PAGES.filter(
            (each) => !each.under && (each === current || (each.listed?.() ?? true)),
          ).map((each) => (
            <Tab key={each.id} page={each} open={each.id === (current?.under ?? current?.id)} />
          ))}
      </nav>
      <div class="tools">
        <Activity />
        {library.live && (
          <a class="ghost" href={link("projects")} title="Overview" aria-label="Overview">
            <Icon name="box" />
          </a>
        )}
        {hasSidebar && (
          <IconButton
            label="Run list"
            icon="sidebar"
            pressed={sidebarOpen.value}
            onClick={switchSidebar}
          />
        )}
        <IconButton label="Keyboard shortcuts" icon="keyboard" onClick={showShortcuts} />
        <IconButton
          label={dark ? "Light theme" : "Dark theme"}
          icon={dark ? "sun" : "moon"}
          onClick={switchTheme}
        />
      </div>
    </header>
  );
}

function Tab({ page, open }: { page: Page; open: boolean }) {
  const count = page.count?.();
  const tab = useRef<HTMLAnchorElement>(null);
  useEffect(() => {
    const bar = tab.current?.parentElement; // in a narrow window, it scrolls
    if (!open || !tab.current || !bar) return;
    bar.scrollLeft = tab.current.offsetLeft - bar.offsetLeft - bar.clientWidth / 2;
  }, [open]);
  return (
    <a ref={tab} href={link(page.id)} aria-current={open ? "page" : undefined}>
      {page.label}
      {!!count && <span class="count">{formatCount(count)}</span>}
    </a>
  );
}

function ProjectName() {
  const name = project.value;
  if (!library.live || !name) return <h1>{name || "Stepwell"}</h1>;
  const names = [...new Set([name, ...(projects.value ?? [])])].sort();
  return (
    <select
      aria-label="Project"
      value={name}
      onFocus={() => findProjects().catch(() => {})} // the catalog reports the same fault
      onChange={(event) => {
        location.hash = freshLink("", { project: event.currentTarget.value });
      }}
    >
      {names.map((each) => (
        <option key={each}>{each}</option>
      ))}
    </select>
  );
}

function Activity() {
  if (!library.live) return <span class="activity">Export</span>;
  const running = runs.value.filter((run) => run.status === "running").length;
  if (!running || fault.value) return null;
  return <span class="activity live">{formatCount(running)} running</span>;
}
