// The search box. What is typed goes into the URL, and the list follows that.
import {byId} from './dom.js';
import {currentRoute, href} from './routes.js';

const TYPING_PAUSE_MS = 200;

const box = /** @type {HTMLInputElement} */ (byId('search'));
let timer = 0;

function search() {
    clearTimeout(timer);
    const {path, query} = currentRoute();
    const q = box.value.trim();
    // A search is one step back, however many letters it took.
    if (path[0] === 'instances')
        location.replace(href(path, {status: query.status, q}));
    else
        location.assign(href(['instances'], {q}));
}

function followRoute() {
    const {path, query} = currentRoute();
    if (path[0] === 'instances' && isSearching())
        return;
    clearTimeout(timer);
    box.value = query.q || '';
}

export function isSearching() {
    return document.activeElement === box;
}

export function listenForSearches() {
    followRoute();
    addEventListener('hashchange', followRoute);
    box.addEventListener('input', () => {
        clearTimeout(timer);
        timer = setTimeout(search, TYPING_PAUSE_MS);
    });
    addEventListener('keydown', event => {
        if (event.key === 'Enter' && isSearching()) {
            search();
            byId('view').focus({preventScroll: true});
        } else if (event.key === '/' && !isSearching() && !event.ctrlKey && !event.metaKey) {
            event.preventDefault();
            box.focus();
            box.select();
        }
    });
}
