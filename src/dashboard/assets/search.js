// The search box and the views' forms. What is typed goes into the URL, and the view follows that.
import {byId} from './dom.js';
import {currentRoute, href, refined} from './routes.js';

const TYPING_PAUSE_MS = 200;

const box = /** @type {HTMLInputElement} */ (byId('search'));
let timer = 0;

/** No earlier filter stays, since it would hide results. */
function search() {
    clearTimeout(timer);
    const target = href(['instances'], {q: box.value.trim()});
    // A search is one step back, however many letters it took.
    if (currentRoute().path[0] === 'instances')
        location.replace(target);
    else
        location.assign(target);
}

function followRoute() {
    const {path, query} = currentRoute();
    const searched = path[0] === 'instances';
    if (searched && isSearching())
        return;
    clearTimeout(timer);
    box.value = searched && query.q || '';
}

/**
 * The history entry stays, so that the form is not drawn anew under the reader's hands.
 * @param {HTMLFormElement} form
 */
function followForm(form) {
    const fields = Array.from(new FormData(form), ([name, value]) => [name, String(value).trim()]);
    history.replaceState(
        history.state, '', location.href.split('#')[0] + refined(currentRoute(), Object.fromEntries(fields)));
}

/** @param {Element|null} element */
function isField(element) {
    return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}

export function isSearching() {
    return document.activeElement === box;
}

/** @param {() => void} changed is called when a form has changed the URL */
export function listenForSearches(changed) {
    /** @param {() => void} step */
    function afterPause(step) {
        clearTimeout(timer);
        timer = setTimeout(step, TYPING_PAUSE_MS);
    }

    followRoute();
    addEventListener('hashchange', followRoute);
    addEventListener('submit', event => event.preventDefault());
    box.addEventListener('input', () => afterPause(search));
    byId('view').addEventListener('input', ({target}) => {
        const {form} = /** @type {HTMLInputElement} */ (target);
        if (form)
            afterPause(() => (followForm(form), changed()));
    });
    addEventListener('keydown', event => {
        if (event.key === 'Enter' && isSearching()) {
            search();
            byId('view').focus({preventScroll: true});
        } else if (event.key === '/' && !isField(document.activeElement) && !event.ctrlKey && !event.metaKey) {
            event.preventDefault();
            box.focus();
            box.select();
        }
    });
}
